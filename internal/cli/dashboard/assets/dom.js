// All text reaches the page through this module, or through textContent. Nothing parses markup.

export const byId = (id) => document.getElementById(id);

// h makes an element from "tag.class.class", optional attributes, and children. Strings become text; arrays are
// flattened; false, null, undefined and "" are left out, as children and as attributes.
export function h(name, ...rest) {
  const [tag, ...classes] = name.split(".");
  const drawn = tag === "svg" || tag === "rect";
  const element = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  if (classes.length > 0) element.classList.add(...classes);
  if (rest[0]?.constructor === Object) {
    for (const [key, value] of Object.entries(rest.shift())) setAttribute(element, key, value);
  }
  element.append(...nodesOf(rest));
  return element;
}

const absent = (value) => value === false || value === null || value === undefined || value === "";

const nodesOf = (children) =>
  children.flat(Infinity).filter((child) => !absent(child)).map((child) => (child instanceof Node ? child : new Text(child)));

export function setAttribute(element, key, value) {
  if (absent(value)) element.removeAttribute(key);
  else if (element.getAttribute(key) !== String(value)) element.setAttribute(key, value);
}

// show gives an element these children by changing the ones it has, so that focus, selected text and scrolling
// survive. A child with data-key stays the same element when others come or go before it.
export function show(parent, ...children) {
  const wanted = nodesOf(children);
  const keyOf = (node) => `${node.nodeName} ${node.dataset?.key ?? node.getAttribute?.("class") ?? ""}`;
  const spare = Map.groupBy(parent.childNodes, keyOf);
  const kept = wanted.map((node) => spare.get(keyOf(node))?.shift());
  for (const node of [...spare.values()].flat()) node.remove();
  arrange(parent, wanted.map((node, i) => (kept[i] ? change(kept[i], node) : node)));
}

function change(old, wanted) {
  if (old.isEqualNode(wanted)) return old;
  if (old instanceof Text) {
    old.data = wanted.data;
    return old;
  }
  for (const key of new Set([...old.getAttributeNames(), ...wanted.getAttributeNames()])) {
    // Whether <details> is open is the reader's choice.
    if (key !== "open") setAttribute(old, key, wanted.getAttribute(key));
  }
  show(old, [...wanted.childNodes]);
  return old;
}

// arrange makes these the element's children, and moves none that is in its place.
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.childNodes]) if (!wanted.has(child)) child.remove();
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}
