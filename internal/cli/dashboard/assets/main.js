// The page draws what the server sends, for the view that the address names. It judges nothing.

import { copy } from "./commands.js";
import { byId, h, setAttribute, show } from "./dom.js";
import { Feed } from "./feed.js";
import { Grid } from "./grid.js";
import { historyView } from "./history.js";
import { listView } from "./list.js";
import { faultsView, findingsView, formerRevision, legendView, revisionsView, rolloutView, summaryView } from "./overview.js";
import { Panel } from "./panel.js";
import { badge, count, moment, notice, number } from "./parts.js";
import { addressWith, currentRoute } from "./route.js";
import { steer } from "./steering.js";
import { timelineView } from "./timeline.js";

const search = byId("search");
const grid = new Grid(byId("grid"));
const panel = new Panel(byId("node"), grid);
const refreshTip = steer(byId("grid"), byId("tip"), grid, (node) => go(addressWith({ node })));
const feed = new Feed(receive, () => {
  serverLost = true;
  drawHeader();
});

let route = {};
// known has the latest of each part of a message.
let known = {};
let serverLost = false;
// typing is set while the newest entry of the history is a search in the making.
let typing = false;

function receive({ nodes = {}, ...parts }, afresh) {
  if (afresh && known.header && known.header.edition !== parts.header.edition) return location.reload();
  const before = standing();
  known = { ...(afresh ? {} : known), ...parts };
  serverLost = false;
  const ds = known.daemonSet;
  grid.update(nodes, afresh, ds?.waves?.map((wave) => wave.title) ?? [], ds && formerRevision(ds));
  draw(afresh ? known : parts);
  panel.refresh();
  refreshTip();
  if (before && before !== standing()) byId("spoken").textContent = known.header.problem || `${ds.name} is ${ds.phase}. ${ds.reason ?? ""}`;
}

// A screen reader is told when this changes.
const standing = () => known.header?.problem || known.daemonSet?.phase;

// draw brings the page up to date, given the parts that are new.
function draw(parts) {
  drawHeader();
  const { header, list, daemonSet: ds, timeline, now } = known;
  byId("list").hidden = !list;
  const shown = ds && !header.problem;
  byId("detail").hidden = !shown;
  document.title = shown ? `${ds.name}: ${ds.phase} · rollcall` : "rollcall";
  if (parts.list) show(byId("list"), listView(list.rows, header, route.q));
  if (parts.timeline) show(byId("deletions"), timelineView(timeline));
  if (parts.history) show(byId("past"), historyView(parts.history));
  if (!ds) return;
  if (parts.daemonSet) {
    show(byId("summary"), summaryView(ds));
    show(byId("findings"), findingsView(ds));
    showCard(byId("faults"), ds.faults && faultsView(ds));
    showCard(byId("revisions"), ds.oldRevisions && revisionsView(ds));
  }
  show(byId("rollout"), rolloutView(ds, now));
  show(byId("legend"), legendView(ds, grid));
  show(byId("matches"), route.q.trim() ? `${number(grid.matching)} of ${count(grid.size, "node")} match` : number(grid.size));
  drawGroupings();
}

function showCard(card, content) {
  card.hidden = !content;
  show(card, content);
}

function drawHeader() {
  const { header, now } = known;
  const lost = (serverLost && ["Lost the dashboard's server.", "Is it still running?"]) || (header?.lost && ["Lost the cluster:", `${header.lost}.`]);
  show(byId("lost"), lost && notice("bad", lost[0], `${lost[1]} This page is stale: it shows the last known state, and keeps trying.`));
  const [tone, word] = lost ? ["bad", "Offline"] : !header ? ["", "Connecting"] : header.dump ? ["", "Dump"] : ["good", "Live"];
  const name = header?.dump && now ? `${header.name} at ${moment(now)}` : [header?.context, header?.name].filter(Boolean).join(" · ");
  show(byId("source"), header && h("span.soft", { title: name }, name), badge(tone, word));
  const [namespace, ds] = route.ds.split("/");
  show(byId("trail"), ds && [h("a", { href: "/" }, "DaemonSets"), h("span.soft", namespace), h("b", { "aria-current": "page" }, ds)]);
  show(byId("notices"),
    header?.unseen?.map((gap) => notice("warn", "Incomplete:", gap)),
    header?.problem && h("div.empty.card", h("p", `${header.problem}.`), !header.dump && h("p.soft", "This page follows the cluster, and will show it if that changes."), h("a", { href: "/" }, "All DaemonSets")),
  );
}

function drawGroupings() {
  const option = (value, text) => h("option", { value, "data-key": value }, text);
  const chosen = /^(wave|none|label:.+)$/.test(route.group) ? route.group : "zone";
  const labels = new Set(grid.labelKeys.map((key) => `label:${key}`));
  if (chosen.startsWith("label:")) labels.add(chosen);
  const select = byId("group");
  show(select, option("zone", "Zone"), option("wave", "Wave"), option("none", "Nothing"),
    h("optgroup", { label: "Label" }, [...labels].map((value) => option(value, value.slice("label:".length)))));
  // Setting it would disturb someone who is choosing.
  if (select.dataset.chosen !== chosen) select.value = select.dataset.chosen = chosen;
}

function go(address, replace = false) {
  if (address !== location.pathname + location.search) history[replace ? "replaceState" : "pushState"](null, "", address);
  else if (route.node && grid.nodeAt(document.activeElement)) byId("node").focus({ preventScroll: true });
  follow();
}

// follow shows the view that the address names.
function follow() {
  const before = route;
  route = currentRoute();
  typing = false;
  if (search.value !== route.q) search.value = route.q;
  search.placeholder = route.ds ? "Node, label, state or reason" : "Name, phase, image or fault";
  setAttribute(search, "aria-label", route.ds ? "Search nodes" : "Search DaemonSets");
  if (route.ds !== before.ds) {
    known = { header: known.header && { ...known.header, problem: "" }, now: known.now };
    byId("spoken").textContent = "";
    grid.update({}, true, []);
    feed.follow(route.ds);
  }
  grid.view(route);
  panel.open(route);
  draw(known);
  moveFocus(before);
}

function moveFocus(before) {
  if (before.ds === undefined) return;
  if (route.ds !== before.ds) {
    byId("main").focus({ preventScroll: true });
    scrollTo(0, 0);
  } else if (route.node !== before.node) {
    grid.node(route.node)?.element.scrollIntoView({ block: "nearest" });
    (route.node ? byId("node") : (grid.node(before.node)?.element ?? byId("main"))).focus({ preventScroll: Boolean(route.node) });
  }
}

addEventListener("popstate", follow);

search.addEventListener("input", () => {
  go(addressWith({ q: search.value }), typing);
  typing = true;
});

search.addEventListener("keydown", (event) => {
  if (event.isComposing || (event.key !== "Enter" && event.key !== "ArrowDown")) return;
  event.preventDefault();
  typing = false;
  (route.ds ? grid.groups.flat().find((node) => node.matches)?.element : byId("list").querySelector("a"))?.focus();
});

byId("group").addEventListener("change", ({ target }) => go(addressWith({ group: target.value === "zone" ? "" : target.value })));

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.isComposing) return;
  if (event.key === "/" && event.target !== search) {
    search.focus();
    search.select();
  } else if (event.key !== "Escape") {
    return;
  } else if (route.q && (event.target === search || !route.node)) {
    go(addressWith({ q: "" }));
  } else if (route.node) {
    go(addressWith({ node: "" }));
  } else {
    byId("tip").hidden = true;
    search.blur();
  }
  event.preventDefault();
});

document.addEventListener("click", (event) => {
  const [link, button] = [event.target.closest("a"), event.target.closest("button.copy")];
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) {
    event.preventDefault();
    go(link.getAttribute("href"));
  } else if (button) {
    copy(button);
  }
});

follow();
