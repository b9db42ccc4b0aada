// What `rollcall history` says of one DaemonSet.

import { command } from "./commands.js";
import { h } from "./dom.js";
import { badge, clock, count, day, moment, nodeLink, number } from "./parts.js";
import { deletionsView, talliesView } from "./timeline.js";

const outcomes = {
  Completed: ["good", "Completed"],
  InProgress: ["busy", "In progress"],
  Halted: ["bad", "Halted"],
  RolledBack: ["bad", "Rolled back"],
  Superseded: ["", "Superseded"],
};

export function historyView({ total, latest = [], earlier = [], rollbackTo = [], notes = [], command: listAll }) {
  return [
    h("div.heading", h("h2", "History"), total > 0 && h("span.soft.end", `${count(total, "rollout")}, the newest first; times in UTC`)),
    total === 0 && h("p.soft", "No rollout is recorded."),
    total > 0 && h("ol.rollouts", latest.map(rolloutView)),
    total > latest.length && [h("p.soft", `These are the latest ${latest.length}.`), command(listAll)],
    earlier.length > 0 && [h("p.soft", "Outside any recorded rollout:"), stepsView(earlier, "")],
    rollbackTo.length > 0 && h("details.ways",
      h("summary", `${count(rollbackTo.length, "revision")} to return to`),
      h("ul", rollbackTo.map((to) => h("li", { "data-key": to.revision }, h("code", (to.images ?? [to.revision]).join(", ")), command(to.command)))),
    ),
    notes.map((note) => h("p.soft.omission", note)),
  ];
}

function rolloutView(r) {
  const [tone, word] = outcomes[r.outcome] ?? ["", r.outcome];
  return h("li", { "data-key": r.number, "data-tone": tone, "data-outcome": r.outcome },
    h("i.sign", { "aria-hidden": "true" }),
    h("div.heading",
      h("code", r.images.join(", "), r.droppedImages && ` and ${number(r.droppedImages)} more`),
      badge(tone, word),
      h("span.soft", [`revision ${r.revision}`, r.kind, r.stable && "stable now"].filter(Boolean).join(" · ")),
      h("time.soft.end", { datetime: r.started }, moment(r.started)),
    ),
    r.steps && stepsView(r.steps, day(r.started)),
    r.deleted > 0 && h("details",
      h("summary", `${count(r.deleted, "pod")} deleted`, talliesView("span", r.tallies)),
      deletionsView(r.deletions, (d) => (d.node ? nodeLink(d.node) : d.pod)),
      r.deleted > r.deletions.length && h("p.soft", `These are the last ${r.deletions.length}.`),
    ),
  );
}

// A reason is a user's text, so no command in it is offered for copying.
const stepsView = (steps, firstDay) =>
  h("ol.steps", steps.map((step) => h("li", { "data-kind": step.kind },
    h("time.soft", { datetime: step.time }, day(step.time) !== firstDay && `${day(step.time)} `, clock(step.time)),
    h("p", h("b", step.title), " ", h("bdi.soft", step.text)),
  )));
