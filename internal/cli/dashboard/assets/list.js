import { h } from "./dom.js";
import { badge, count, meter, number, prose } from "./parts.js";
import { addressOf, matcher } from "./route.js";

// The meter ends with what needs a person.
const markOrder = ["updated", "changing", "outdated", "unknown", "misscheduled", "down", "failing"];

export function listView(rows, header, search) {
  const matches = matcher(search);
  const shown = rows.filter((row) => matches([`${row.namespace}/${row.name}`, row.phase, row.reason, row.images, row.rules, row.faultWords, row.unguarded && "unguarded"].join(" ").toLowerCase()));
  const phases = Map.groupBy(rows, (row) => row.phase);
  return [
    h("div.title", h("h1", "DaemonSets"), h("span.soft", header.where), h("span.soft", [...phases].map(([phase, all]) => `${number(all.length)} ${phase}`).join(" · "))),
    rows.length === 0 && h("p.empty.card", `No DaemonSets ${header.where}.`),
    rows.length > 0 && shown.length === 0 && h("p.empty.card", "No DaemonSet matches the search."),
    shown.length > 0 && h("table.card",
      h("thead", h("tr", ["Name", "Phase", "Coverage", "Available", "Updated", "Note"].map((title) => h("th", { scope: "col" }, title)))),
      h("tbody", shown.map(rowView)),
    ),
  ];
}

function rowView(row) {
  const ds = `${row.namespace}/${row.name}`;
  const marks = (row.marks ?? []).toSorted((a, b) => markOrder.indexOf(a.mark) - markOrder.indexOf(b.mark));
  const nodes = marks.reduce((sum, mark) => sum + mark.nodes, 0);
  const share = (label, n) => h("td.share", { "data-label": label }, h("b", number(n)), h("span.soft", ` / ${number(row.desired)}`));
  return h("tr", { "data-key": ds },
    h("th", { scope: "row" }, h("a.name", { href: addressOf({ ds }) }, row.name), h("div.soft", row.namespace),
      row.rules && row.rules !== "none" && h("div.soft", `rules: ${row.rules}`)),
    h("td.phase", badge(row.tone, row.phase)),
    h("td.coverage",
      meter(nodes, ...marks.map((mark) => [mark.mark, mark.nodes])),
      h("div.soft", marks.map((mark) => `${number(mark.nodes)} ${mark.mark}`).join(", ") || count(0, "node")),
    ),
    share("available", row.available),
    share("updated", row.updated),
    h("td.note", prose(row.reason), row.remaining && h("div.soft", `${row.remaining} left`),
      row.unguarded?.tone && h("div", badge(row.unguarded.tone, "Unguarded"), " ", prose(row.unguarded.message))),
  );
}
