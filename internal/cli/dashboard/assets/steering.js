// Moving about the grid, by keyboard and by pointer.

import { h, show } from "./dom.js";
import { describe } from "./grid.js";

export function steer(element, tip, grid, choose) {
  const point = (node) => showTip(tip, node);
  element.addEventListener("click", (event) => {
    const node = grid.nodeAt(event.target);
    if (node) choose(node.cell.name);
  });
  element.addEventListener("pointerover", (event) => point(grid.nodeAt(event.target)));
  element.addEventListener("focusin", (event) => point(grid.nodeAt(event.target)));
  for (const type of ["pointerleave", "focusout"]) element.addEventListener(type, () => point());
  element.addEventListener("keydown", (event) => {
    const node = grid.nodeAt(event.target);
    if (!node || event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "Enter" || event.key === " ") choose(node.cell.name);
    else if (Object.hasOwn(moves, event.key)) moves[event.key](node, grid.groups)?.element.focus();
    else return;
    event.preventDefault();
  });
  // A tip tells of the cell as it is now.
  return () => tip.hidden || point(grid.node(tip.dataset.name));
}

const matching = (node) => node.matches;

// Each move returns the node to go to, if any. All pass over nodes that the search leaves out.
const moves = {
  ArrowRight: (node, groups) => after(groups.flat(), node).find(matching),
  ArrowLeft: (node, groups) => before(groups.flat(), node).findLast(matching),
  ArrowDown: (node, groups) => {
    const group = groupOf(node, groups);
    return after(group, node).find(inColumnOf(node)) ?? after(group, node).findLast(belowRowOf(node)) ?? moves.PageDown(node, groups);
  },
  ArrowUp: (node, groups) => {
    const group = groupOf(node, groups);
    return before(group, node).findLast(inColumnOf(node)) ?? before(group, node).findLast(aboveRowOf(node)) ?? before(groups, group).flat().findLast(matching);
  },
  PageDown: (node, groups) => after(groups, groupOf(node, groups)).flat().find(matching),
  PageUp: (node, groups) => before(groups, groupOf(node, groups)).findLast((group) => group.some(matching))?.find(matching),
  Home: (_, groups) => groups.flat().find(matching),
  End: (_, groups) => groups.flat().findLast(matching),
};

const after = (list, item) => list.slice(list.indexOf(item) + 1);
const before = (list, item) => list.slice(0, list.indexOf(item));
const groupOf = (node, groups) => groups.find((group) => group.includes(node));
const inColumnOf = (node) => (other) => other.matches && other.element.offsetLeft === node.element.offsetLeft;
const belowRowOf = (node) => (other) => other.matches && other.element.offsetTop > node.element.offsetTop;
const aboveRowOf = (node) => (other) => other.matches && other.element.offsetTop < node.element.offsetTop;

function showTip(tip, node) {
  tip.hidden = !node;
  if (!node) return;
  tip.dataset.name = node.cell.name;
  show(tip, h("b", node.cell.name), h("div", describe(node.cell)), node.cell.wave && h("div", `wave ${node.cell.wave}`));
  const [box, gap] = [node.element.getBoundingClientRect(), 8];
  const left = Math.min(box.left + (box.width - tip.offsetWidth) / 2, document.documentElement.clientWidth - tip.offsetWidth - gap);
  tip.style.translate = `${Math.round(scrollX + Math.max(gap, left))}px ${Math.round(scrollY + box.top - tip.offsetHeight - gap)}px`;
}
