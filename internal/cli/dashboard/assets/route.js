// The address is the whole of a view's state: /ds/NAMESPACE/NAME?group=&q=&node=

const parameters = ["group", "q", "node"];

export function currentRoute() {
  const query = new URLSearchParams(location.search);
  const [, , namespace, name] = location.pathname.split("/").map(decode);
  return { ds: name ? `${namespace}/${name}` : "", ...Object.fromEntries(parameters.map((key) => [key, query.get(key) ?? ""])) };
}

function decode(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part; // It is not UTF-8, and so names nothing.
  }
}

export function addressOf(route) {
  const path = route.ds ? `/ds/${route.ds.split("/").map(encodeURIComponent).join("/")}` : "/";
  const query = String(new URLSearchParams(parameters.filter((key) => route[key]).map((key) => [key, route[key]])));
  return query ? `${path}?${query.replace(/%3A|%2F/g, decodeURIComponent)}` : path;
}

// addressWith is the present view's address, with some changes.
export const addressWith = (changes) => addressOf({ ...currentRoute(), ...changes });

// matcher returns a test of lower-case text: it must contain every word of the search. A word that names a field must
// stand there between spaces, so that wave:a does not find wave:ab.
export function matcher(search) {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean).map((word) => (/^(state|revision|wave|is|label):./.test(word) ? ` ${word} ` : word));
  return (text) => words.every((word) => text.includes(word));
}
