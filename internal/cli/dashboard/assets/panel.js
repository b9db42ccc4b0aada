// What `rollcall explain --node` says of one node.

import { command } from "./commands.js";
import { h, show } from "./dom.js";
import { advice, differences, facts, prose, swatch } from "./parts.js";
import { addressWith } from "./route.js";
import { deletionsView } from "./timeline.js";

const severityTones = { Fault: "bad", Cause: "busy" };

export class Panel {
  #element;
  #grid;
  #route = {};
  // #answer is undefined until the server has given one.
  #answer;
  #request;
  #revealed = false;

  constructor(element, grid) {
    this.#element = element;
    this.#grid = grid;
  }

  open(route) {
    if (route.ds !== this.#route.ds || route.node !== this.#route.node) {
      this.#request?.abort();
      this.#request = this.#answer = undefined;
      this.#revealed = false;
    }
    this.#route = route;
    this.#element.hidden = !route.node;
    this.#draw();
    this.refresh();
  }

  async refresh() {
    const { ds, node } = this.#route;
    if (!ds || !node || this.#request) return;
    const request = (this.#request = new AbortController());
    try {
      const response = await fetch(`/-/node?${new URLSearchParams({ ds, node })}`, { signal: AbortSignal.any([request.signal, AbortSignal.timeout(20_000)]) });
      this.#answer = await response.json();
    } catch {
      return; // The feed tells of a lost server, and asks again when that is back.
    } finally {
      if (this.#request === request) this.#request = undefined;
    }
    this.#draw();
    // Until the grid has come, the page has no place for the panel.
    if (!this.#revealed && (this.#revealed = this.#element.checkVisibility())) this.#reveal();
  }

  // #reveal scrolls to the panel: beside the grid that is its column's scrolling, and below the grid the page's.
  #reveal() {
    const column = this.#element.parentElement;
    if (getComputedStyle(column).position === "sticky") column.scrollTop = 0;
    else this.#element.scrollIntoView({ block: "start" });
  }

  #draw() {
    const name = this.#route.node;
    const known = this.#grid.node(name);
    show(this.#element, name && [
      h("div.heading", h("h2.name", { id: "node-name" }, name), h("a.close.end", { href: addressWith({ node: "" }), "aria-label": "Close" }, "Esc")),
      this.#answer && !this.#answer.node && h("p.soft", "The cluster has no node of this name."),
      this.#answer?.node && known && answerView(this.#answer, known),
    ]);
  }
}

function answerView({ node, oldRevision, deletions, command: line }, known) {
  return [
    h("p.standing", swatch(node.state, known.cell.mark, known.age), h("b", node.state), node.pod && h("span.soft", node.updated ? "updated" : "outdated")),
    node.reasons.length > 0 && h("ul.reasons", node.reasons.map((reason) => h("li", { "data-tone": severityTones[reason.severity] },
      h("p.kind", h("b", reason.code), " ", h("span.soft", reason.severity)), h("p", prose(reason.message)), advice(reason)))),
    facts(
      ["Pod", node.pod && h("code", node.pod)],
      ["Revision", node.revision && h("code", node.revision)],
      ["Restarts", node.restarts],
      ["Wave", known.cell.wave],
    ),
    oldRevision && h("details", { "data-key": "differences" }, h("summary", "Differences from the template"), differences(oldRevision)),
    deletions && h("details", { "data-key": "deletions" }, h("summary", "Deleted pods"), deletionsView(deletions, (d) => h("code", d.pod))),
    known.labels.size > 0 && h("details", { "data-key": "labels" }, h("summary", "Labels"), h("ul.labels", [...known.labels].map(([key, value]) =>
      h("li", h("a", { href: addressWith({ group: `label:${key}` }), title: "Group by this label" }, h("code", key)), h("code", "=", h("bdi", value)))))),
    command(line),
  ];
}
