// What `rollcall deletions` says of one DaemonSet.

import { command } from "./commands.js";
import { h } from "./dom.js";
import { clock, count, day, moment, nodeLink, number, prose } from "./parts.js";

export function timelineView(timeline) {
  const { total, tallies, latest = [], notes = [] } = timeline;
  const unexpected = tallies.reduce((sum, tally) => sum + (tally.expected ? 0 : tally.count), 0);
  return [
    h("div.heading", h("h2", "Deletions"), total > 0 && h("span.soft.end", `${number(total)}, ${unexpected ? number(unexpected) : "none"} unexpected`)),
    total === 0 && h("p.soft", "None found."),
    total > 0 && [
      timeline.bars && chart(timeline),
      talliesView("p", tallies),
      h("div.scroll", { tabindex: 0, role: "group", "aria-label": "The latest deletions" }, deletionsView(latest, (d) => (d.node ? nodeLink(d.node) : d.pod))),
    ],
    total > latest.length && [h("p.soft", `These are the latest ${latest.length}.`), command(timeline.command)],
    notes.map((note) => h("p.soft.omission", prose(note))),
  ];
}

export const talliesView = (tag, tallies) => h(`${tag}.tallies`, tallies.map((tally) => h("span", cause(tally), " ", h("b", number(tally.count)))));

function chart({ bars, from, to, total }) {
  const tallest = Math.max(...bars.map((bar) => bar.expected + bar.unexpected));
  const height = (n) => (n === 0 ? 0 : Math.max(7, (93 * n) / tallest));
  const piece = (i, mark, size, below) =>
    size > 0 && h("rect", { "data-mark": mark, x: `${(100 * i) / bars.length}%`, width: `${76 / bars.length}%`, y: `${100 - below - size}%`, height: `${size}%`, rx: 1 });
  const stamp = (time) => (day(from) === day(to) ? clock(time) : `${day(time)} ${clock(time).slice(0, 5)}`);
  return [
    h("svg.chart", { role: "img", "aria-label": `${count(total, "deletion")} between ${moment(from)} and ${moment(to)}` }, bars.map((bar, i) =>
      [piece(i, "changing", height(bar.expected), 0), piece(i, "down", height(bar.unexpected), height(bar.expected))])),
    h("p.axis.soft", { "aria-hidden": "true" }, h("span", stamp(from)), h("span", `${stamp(to)} UTC`)),
  ];
}

const cause = ({ cause, expected }) =>
  h("span.cause", { "data-tone": expected ? "busy" : "warn" }, h("i.sign", { role: "img", "aria-label": expected ? "expected" : "unexpected" }), cause);

// deletionsView lists deletions, each under the name that subject gives it.
export function deletionsView(deletions, subject) {
  return h("ol.deletions", deletions.map((d, i) => [
    (i === 0 || day(d.time) !== day(deletions[i - 1].time)) && h("li.day.soft", day(d.time)),
    h("li", { "data-key": `${d.pod} ${d.podUID}` },
      h("time.soft", { datetime: d.time }, clock(d.time)),
      h("span.subject", subject(d)),
      cause(d),
      h("span.detail.soft", h("bdi", d.detail), d.partial ? " (not recorded; inferred)" : d.inferred && " (inferred)"),
    ),
  ]));
}
