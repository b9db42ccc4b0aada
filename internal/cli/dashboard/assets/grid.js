// Every node as a cell. Each keeps its element for life, and a message touches only those that it names.

import { arrange, h, setAttribute, show } from "./dom.js";
import { count, number, swatch } from "./parts.js";
import { matcher } from "./route.js";

const zoneLabel = "topology.kubernetes.io/zone";

// sizes are the most nodes that each size of cell is for.
const sizes = [[36, "tile"], [400, "large"], [1000, "medium"], [2500, "small"], [Infinity, "tiny"]];

const byName = new Intl.Collator("en", { numeric: true }).compare;

export class Grid {
  #element;
  // #nodes holds, by name, {cell, phrases, labels, age, text, matches, group, element}.
  #nodes = new Map();
  #sorted = [];
  #groups = new Map();
  #grouping = "";
  #matches = matcher("");
  #waves = [];
  #former;
  #size;
  #selected;
  // #stop is the one cell that Tab stops at.
  #stop;

  // labelKeys are those of all nodes, in order.
  labelKeys = [];
  updated = 0;
  matching = 0;

  constructor(element) {
    this.#element = element;
    element.addEventListener("focusin", (event) => this.#stopAt(this.nodeAt(event.target)));
  }

  get size() {
    return this.#nodes.size;
  }

  // groups are the nodes as they are laid out.
  get groups() {
    return [...this.#groups.values()].map((group) => group.nodes);
  }

  node(name) {
    return this.#nodes.get(name);
  }

  nodeAt(element) {
    return this.#nodes.get(element.closest?.(".cell")?.dataset.name);
  }

  // lookOf gives the mark and age of a node in a state, an updated one if there is any.
  lookOf(state) {
    const plain = ({ cell }) => cell.state === state && cell.mark === "updated";
    const node = this.#sorted.find(plain) ?? this.#sorted.find(({ cell }) => cell.state === state);
    return [node?.cell.mark, node?.age];
  }

  // update takes a message's changes; with afresh, they are all that there is.
  update({ cells = [], gone = [], phrases = [], labels = [], labelled = {} }, afresh, waves, former) {
    const hadFocus = this.#element.contains(document.activeElement);
    if (afresh) {
      const named = new Set(cells.map((cell) => cell.name));
      gone = [...this.#nodes.keys()].filter((name) => !named.has(name));
      for (const node of this.#nodes.values()) node.labels = new Map();
    }
    const touched = new Set();
    let joined = false;
    for (const name of gone) this.#nodes.delete(name);
    for (const cell of cells) {
      if (!this.#nodes.has(cell.name)) {
        joined = true;
        this.#nodes.set(cell.name, { labels: new Map(), element: h("div.cell", { role: "option", tabindex: -1, "data-name": cell.name }) });
      }
      touched.add(Object.assign(this.#nodes.get(cell.name), { cell, phrases: cell.phrases?.map((n) => phrases[n]) ?? [] }));
    }
    const relabelled = Object.entries(labelled);
    for (const [name, numbers] of relabelled) {
      touched.add(Object.assign(this.#nodes.get(name), { labels: new Map(numbers.map((n) => labels[n])) }));
    }

    let moved = joined || gone.length > 0;
    if (moved) this.#sorted = [...this.#nodes.values()].sort((a, b) => byName(a.cell.name, b.cell.name));
    if (moved || afresh || relabelled.length > 0) {
      const keys = new Set();
      for (const node of this.#sorted) for (const key of node.labels.keys()) keys.add(key);
      this.labelKeys = [...keys].sort(byName);
    }
    const [, size] = sizes.find(([most]) => this.size <= most);
    const repaint = size !== this.#size || former !== this.#former;
    moved ||= String(waves) !== String(this.#waves);
    [this.#size, this.#former, this.#waves] = [size, former, waves];
    setAttribute(this.#element, "data-size", size);
    for (const node of touched) {
      node.text = searchText(node);
      moved ||= node.group !== this.#groupOf(node);
    }
    for (const node of repaint ? this.#sorted : touched) this.#paint(node);
    if (moved) this.#regroup();
    if (moved || touched.size > 0) this.#sumUp();
    // The focused node may have left the cluster.
    if (hadFocus && !this.#element.contains(document.activeElement)) this.#stop.element.focus({ preventScroll: true });
  }

  view({ group, q, node: selected }) {
    this.#matches = matcher(q);
    this.#selected = selected;
    for (const node of this.#sorted) this.#highlight(node);
    if (group !== this.#grouping) {
      this.#grouping = group;
      this.#regroup();
    }
    this.#sumUp();
  }

  #paint(node) {
    const { element, cell } = node;
    node.age = !cell.pod ? "none" : cell.updated ? "template" : (cell.revision ?? "") === this.#former ? "former" : "older";
    setAttribute(element, "data-state", cell.state);
    setAttribute(element, "data-mark", cell.mark);
    setAttribute(element, "data-age", node.age);
    setAttribute(element, "aria-label", `${cell.name}: ${describe(cell)}`);
    if (this.#size === "tile" || element.firstChild) {
      show(element, this.#size === "tile" && [swatch(cell.state, cell.mark, node.age), h("b", cell.name), h("span", cell.fault ?? cell.state), h("code", cell.revision ?? cell.excluded)]);
    }
    this.#highlight(node);
  }

  #highlight(node) {
    const [matches, selected] = [this.#matches(node.text), node.cell.name === this.#selected];
    if (matches !== node.matches) node.element.classList.toggle("dim", !matches);
    if (selected !== node.selected) node.element.setAttribute("aria-selected", selected);
    Object.assign(node, { matches, selected });
  }

  get #groupLabel() {
    return this.#grouping.startsWith("label:") ? this.#grouping.slice("label:".length) : zoneLabel;
  }

  // #groupOf is undefined for a node that lacks the wave or the label.
  #groupOf({ cell, labels }) {
    if (this.#grouping === "none") return undefined;
    return this.#grouping === "wave" ? cell.wave : labels.get(this.#groupLabel);
  }

  #titleOf(key) {
    if (key !== undefined) return key || "(empty)";
    if (this.#grouping === "none") return "All nodes";
    if (this.#grouping === "wave") return "In no wave";
    return this.#groupLabel === zoneLabel ? "In no zone" : "Without the label";
  }

  #regroup() {
    const focused = this.nodeAt(document.activeElement);
    const members = Map.groupBy(this.#sorted, (node) => (node.group = this.#groupOf(node)));
    const inOrder = this.#grouping === "wave" ? (a, b) => this.#waves.indexOf(a) - this.#waves.indexOf(b) : byName;
    // Sorting puts undefined last.
    this.#groups = new Map([...members.keys()].sort(inOrder).map((key) => {
      const group = this.#groups.get(key) ?? newGroup();
      Object.assign(group, { title: this.#titleOf(key), nodes: members.get(key) });
      arrange(group.cells, group.nodes.map((node) => node.element));
      return [key, group];
    }));
    arrange(this.#element, [...this.#groups.values()].map((group) => group.element));
    this.#element.classList.toggle("countless", this.#groups.size > 100);
    if (focused && focused.element !== document.activeElement) focused.element.focus({ preventScroll: true });
  }

  #sumUp() {
    this.updated = this.matching = 0;
    for (const group of this.#groups.values()) {
      let [updated, desired, faults, blind] = [0, 0, 0, false];
      for (const { cell, matches } of group.nodes) {
        blind ||= cell.state === "Unknown";
        if (!cell.uncounted) desired++;
        if (!cell.uncounted && cell.updated) updated++;
        if (cell.updated) this.updated++;
        if (cell.fault) faults++;
        if (matches) this.matching++;
      }
      const progress = blind || desired === 0 ? count(group.nodes.length, "node") : `${number(updated)} / ${number(desired)} updated`;
      const label = [group.title, progress, faults && count(faults, "fault")].filter(Boolean).join(", ");
      if (label === group.label) continue;
      group.element.setAttribute("aria-label", (group.label = label));
      show(group.heading, h("b", group.title), faults > 0 && h("span.faults", count(faults, "fault")), h("span.soft.end", progress));
    }
    const usable = (node) => node?.matches && node.element.isConnected;
    const focused = this.nodeAt(document.activeElement);
    this.#stopAt(focused ?? [this.node(this.#selected), this.#stop].find(usable) ?? this.groups.flat().find(usable) ?? this.#sorted[0]);
  }

  #stopAt(node) {
    if (!node || node === this.#stop) return;
    this.#stop?.element.setAttribute("tabindex", -1);
    node.element.setAttribute("tabindex", 0);
    this.#stop = node;
  }
}

function newGroup() {
  const [heading, cells] = [h("div.heading", { "aria-hidden": "true" }), h("div.cells")];
  return { heading, cells, element: h("div.group", { role: "group" }, heading, cells) };
}

export function describe(cell) {
  const revision = cell.pod && `${cell.updated ? "updated" : "outdated"}${cell.revision ? ` (${cell.revision})` : ""}`;
  return [cell.state, cell.fault ?? cell.excluded, revision].filter(Boolean).join(", ");
}

function searchText({ cell, phrases, labels }) {
  const fields = { state: cell.state, revision: cell.revision, wave: cell.wave, is: cell.pod && (cell.updated ? "updated" : "outdated") };
  return [
    cell.name, cell.pod, ...phrases,
    ...Object.entries(fields).filter(([, value]) => value).map((field) => field.join(":")),
    ...[...labels].map((label) => `label:${label.join("=")}`),
    "",
  ].join(" ").toLowerCase();
}
