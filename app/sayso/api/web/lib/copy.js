// A block of text with a button that copies it.

import { button, code } from "./components.js";
import { fill, h } from "./dom.js";

/** Copies `text`. A page served over plain HTTP has no clipboard, so `select` is called instead. */
export async function copyText(text, select) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    select();
    return false;
  }
}

export function copyable(label, text) {
  const block = code(text);
  const status = h("span", { class: "muted small", role: "status" });

  async function copy() {
    const isCopied = await copyText(text, () => getSelection().selectAllChildren(block));
    fill(status, isCopied ? "Copied." : "Selected. Copy it with your keyboard.");
  }

  return h("div", { class: "copyable", role: "group", "aria-label": label },
    h("div", { class: "row" }, h("h3", null, label), status, button("Copy", copy, { kind: "quiet", symbol: "copy" })),
    block);
}
