// What `rollcall status` says of one DaemonSet.

import { command } from "./commands.js";
import { h } from "./dom.js";
import { advice, badge, count, differences, facts, meter, moment, nodeLink, notice, number, prose, swatch } from "./parts.js";
import { addressWith, currentRoute } from "./route.js";

// titled is a revision's hash, with its image if that is known.
const titled = (ds, hash) => h("code", ds.imageOf?.[hash] ? `${hash} (${ds.imageOf[hash]})` : hash);

export function summaryView(ds) {
  const others = (ds.states ?? []).reduce((sum, { nodes }) => sum + nodes, 0) - ds.desired;
  const share = (label, n, mark, note) => h("div.figure.card",
    h("h2", label), h("p", h("b", number(n)), h("span.soft", ` of ${count(ds.desired, "node")}`, note)), meter(ds.desired, [mark, n]));
  const { wave, waveNumber, waves } = ds.policy ?? {};
  return [
    h("div.title", h("h1", ds.name), badge(ds.tone, ds.phase), h("span.reason", prose(ds.reason))),
    h("div.figures",
      share("Available", ds.available, "updated", others > 0 && `; ${number(others)} more can get no new pod`),
      share("Updated", ds.updated, "changing"),
      h("div.figure.card", h("h2", "Time remaining"),
        h("p", ds.remaining ? h("b", ds.remaining) : h("b.soft", "–")),
        h("p.soft", waveNumber ? `wave ${waveNumber} of ${waves.length}: ${wave}` : !ds.remaining && "no estimate")),
      h("div.figure.card", h("h2", "Template"),
        h("p.images", ds.images?.map((image) => h("code", image))),
        h("p.soft", "revision ", h("code", ds.revision || "unknown"))),
    ),
  ];
}

// Findings come and go in a rollout. They stand beside the grid, so that no cell moves from under the pointer.
export function findingsView({ reason = "", policy = {}, resume, diagnosis, verdict, unguarded, warnings = [] }) {
  const { failure } = policy;
  return [
    failure && notice("bad", failure.reason, `at ${moment(failure.time)}${reason.includes(failure.message ?? "") ? "" : `: ${failure.message}`}`,
      failure.nodes && h("p.names", failure.nodes.map(nodeLink))),
    (policy.harm ?? []).map((harm) => notice(failure ? "bad" : "warn", failure ? "Harmed:" : "Harm suspected:", harm.message,
      harm.nodes && h("p.names", harm.nodes.map(nodeLink)))),
    diagnosis && notice("bad", `Diagnosis${failure ? " of the present faults" : ""}, ${verdict}:`, diagnosis.message, command(diagnosis.command)),
    policy.heldRemovals > 0 && notice("bad", "Removals:", `${number(policy.heldRemovals)} held by removal.limit`),
    policy.paused && policy.phase !== "Paused" && notice("warn", "Paused:", "no pod is replaced until the rollout is resumed", command(resume)),
    policy.limits && notice("warn", "Limited:", policy.limits),
    unguarded?.tone && notice(unguarded.tone, "Unguarded:", unguarded.message, advice(unguarded)),
    warnings.map((warning) => notice("warn", "Warning:", warning.message, advice(warning))),
  ];
}

// formerRevision is the old revision that is drawn hollow. Any other is hatched.
export function formerRevision({ oldRevisions = [], policy }) {
  return (oldRevisions.find((old) => old.revision === policy?.stableRevision) ?? oldRevisions[0])?.revision;
}

// legendView's entries are links to a search for their nodes.
export function legendView(ds, grid) {
  const entry = (search, look, text, nodes) => {
    const on = currentRoute().q === search;
    return h("a.chip", { "data-key": search, href: addressWith({ q: on ? "" : search }), "aria-current": on && "true" },
      look, h("span", text), " ", h("b", number(nodes)));
  };
  const failed = ds.policy?.failure;
  const blind = ds.states?.some(({ state }) => state === "Unknown");
  return [
    h("div.key", { role: "group", "aria-label": "States" }, h("span.soft", "State"), (ds.states ?? []).map(({ state, nodes }) =>
      entry(`state:${state}`, swatch(state, ...grid.lookOf(state)), state, nodes))),
    !blind && h("div.key", { role: "group", "aria-label": "Revisions" }, h("span.soft", "Revision"),
      entry("is:updated", swatch("", failed ? "failing" : "updated", "template"), [titled(ds, ds.revision), failed ? " failed template" : " template"], grid.updated),
      (ds.oldRevisions ?? []).map(({ revision, nodes }) =>
        entry(`revision:${revision}`, swatch("", "outdated", revision === formerRevision(ds) ? "former" : "older"),
          [titled(ds, revision), revision === ds.policy?.stableRevision ? " stable" : " outdated"], nodes))),
  ];
}

export const faultsView = (ds) => [
  h("div.heading", h("h2", "Faults")),
  h("ul.stories", ds.faults.map((story) => h("li",
    h("p.names", h("b", `${story.state} on ${count(story.nodes, story.outdated ? "outdated node" : "node")}:`), story.names.map(nodeLink),
      story.nodes > story.names.length && h("span.soft", `and ${number(story.nodes - story.names.length)} more`)),
    h("p", story.example && ["On ", nodeLink(story.example), ", for one: "], prose(story.reason.message)),
    advice(story.reason),
  ))),
];

export const revisionsView = (ds) => [
  h("div.heading", h("h2", "What the template changes")),
  ds.oldRevisions.map((old, i) => h("details", { "data-key": old.revision, open: i === 0 && "open" },
    h("summary", "From revision ", titled(ds, old.revision), `, on ${count(old.nodes, "node")}`), differences(old))),
];

export function rolloutView(ds, now) {
  const { policy } = ds;
  const heading = h("div.heading", h("h2", ds.waves ? "Waves" : "Rollout"), h("span.soft.end", ds.strategy));
  const source = facts(["Rules", prose(ds.rulesSource)]);
  if (!policy?.paced) return [heading, source, h("p.soft", "No policy is known to pace this DaemonSet, so there are no waves or gates to show.")];
  return [
    heading,
    source,
    !policy.current && h("p.soft", "The policy's status is out of date."),
    h("ol.waves", ds.waves?.map((wave) => waveView(wave, policy, now))),
    ds.steps && [
      h("div.heading", h("h2", "Steps"), ds.moreSteps > 0 && h("span.soft.end", count(ds.moreSteps, "more node"))),
      h("ul.stories", ds.steps.map(({ node, text }) => h("li", { "data-key": node, "data-tone": "busy" }, h("p", nodeLink(node), " is ", prose(text))))),
    ],
    h("div.heading", h("h2", "Gates"), h("span.soft.end", `on failure: ${policy.rollsBack ? "roll back" : "halt"}`)),
    h("ul.gates", ds.gates.map((gate) => h("li", h("code", gate.rule), gate.failed && badge("bad", "Failed"), gate.unknown && badge("warn", "No answer")))),
    policy.stableRevision !== policy.targetRevision &&
      facts(["Stable", policy.stableRevision && titled(ds, policy.stableRevision)], ["Target", titled(ds, policy.targetRevision)]),
    policy.wayBack && [
      facts(["Previous", titled(ds, policy.previousRevision)], ["On probation until", policy.probationEnd && moment(policy.probationEnd)]),
      command(policy.wayBack),
    ],
  ];
}

const stageTones = { Passed: "good", Active: "busy", Soaking: "busy", Stopped: "bad" };
const approvals = { Manual: "approval after it", EachNode: "approval after each node" };

function waveView(wave, policy, now) {
  const here = wave.title === policy.wave;
  const held = here && ["Waiting", "Paused"].includes(policy.phase);
  const notes = [
    held ? policy.phase : wave.stage !== "Ahead" && wave.stage,
    wave.stage === "Soaking" ? `${countdown(new Date(policy.soakEnd) - new Date(now))} left of ${wave.soak}` : wave.soak && `soak ${wave.soak}`,
    approvals[wave.approval],
  ];
  const size = wave.nodes === 0 && wave.takes ? `takes ${wave.takes}` : wave.stage ? `${number(wave.done)} / ${number(wave.nodes)}` : count(wave.nodes, "node");
  return h("li", { "data-key": wave.title, "data-stage": wave.stage, "data-tone": held ? "warn" : stageTones[wave.stage], "aria-current": here && "step" },
    h("i.sign", { "aria-hidden": "true" }),
    h("a.name", { href: addressWith({ q: `wave:${wave.title}` }) }, wave.title),
    h("span.size", size),
    wave.stage && meter(wave.nodes, [wave.stage === "Passed" ? "updated" : "changing", wave.done]),
    h("span.soft", notes.filter(Boolean).join(" · ")),
  );
}

function countdown(milliseconds) {
  const seconds = Math.max(0, Math.ceil(milliseconds / 1000));
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  if (hours > 0) return `${hours}h${minutes}m`;
  return minutes > 0 ? `${minutes}m${seconds % 60}s` : `${seconds}s`;
}
