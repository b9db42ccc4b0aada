// Words and small pieces that several views share.

import { command, inlineCommand } from "./commands.js";
import { h } from "./dom.js";
import { addressWith } from "./route.js";

const numbers = new Intl.NumberFormat("en");

export const number = (n) => numbers.format(n);
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

// Times are in UTC, as they are in the reasons beside them.
export const clock = (time) => new Date(time).toISOString().slice(11, 19);
export const day = (time) => new Date(time).toISOString().slice(0, 10);
export const moment = (time) => `${day(time)} ${clock(time)} UTC`;

// prose sets a message apart from its neighbours, and offers the commands that it quotes.
export const prose = (text = "") => h("bdi", text.split(/`((?:rollcall|kubectl|helm) [^`]+)`/).map((part, i) => (i % 2 ? inlineCommand(part) : part)));

export const badge = (tone, text) => h("span.badge", { "data-tone": tone }, h("i.sign", { "aria-hidden": "true" }), text);

export const swatch = (state, mark, age) =>
  h("i.swatch", { "data-state": state, "data-mark": mark, "data-age": age, "aria-hidden": "true" });

export const nodeLink = (name) => h("a.name", { href: addressWith({ node: name }) }, name);

// meter draws [mark, amount] pairs side by side. It is decoration: its figures stand beside it.
export function meter(total, ...parts) {
  let x = 0;
  const slices = parts.filter(([, amount]) => amount > 0).map(([mark, amount]) => {
    // One node in thousands must still show, and so must the lack of one.
    const width = amount >= total ? 100 : Math.min(Math.max(1.5, (100 * amount) / total), 98.5);
    const slice = h("rect", { "data-mark": mark, x: `${Math.min(x, 100 - width)}%`, width: `${width}%`, height: "100%" });
    x += width;
    return slice;
  });
  return h("svg.meter", { "aria-hidden": "true" }, slices);
}

export const advice = (reason) => [reason.fix && h("p.fix", h("b", "Fix: "), prose(reason.fix)), command(reason.command)];

export const notice = (tone, title, text, ...more) =>
  h("div.notice", { "data-tone": tone }, h("i.sign", { "aria-hidden": "true" }), h("div", h("p", h("b", title), " ", prose(text)), more));

export const facts = (...pairs) => h("dl.facts", pairs.filter(([, value]) => value).map(([term, value]) => [h("dt", term), h("dd", value)]));

export const differences = (old) => [
  h("ul.differences", old.differences.map((d) => h("li",
    h("code.path", d.path),
    d.from && h("div.was", h("span", "was"), h("code", d.from)),
    d.to && h("div.now", h("span", "now"), h("code", d.to)),
  ))),
  old.imagesOnly && h("p.soft", "The revision could not be read, so only images were compared."),
];
