// Commands to copy. The server has completed them.

import { byId, h } from "./dom.js";

const feedbackTime = 2000;

// A word is a box of its own, or a line would break within "--node".
const parts = (line) => [
  h("code", line.split(/( +)/).map((part, i) => (i % 2 ? part : h("span", part)))),
  h("button.copy", { type: "button", "aria-label": `Copy ${line}` }, "Copy"),
];

export const command = (line) => line && h("div.command", parts(line));

export const inlineCommand = (line) => h("span.command.inline", parts(line));

export async function copy(button) {
  const code = button.previousSibling;
  const copied = (await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false)) || copySelected(code);
  byId("spoken").textContent = button.textContent = copied ? "Copied" : "Selected";
  setTimeout(() => (button.textContent = "Copy"), feedbackTime);
}

// Only a page that came from localhost or over TLS has navigator.clipboard.
function copySelected(code) {
  getSelection().selectAllChildren(code);
  return document.execCommand("copy");
}
