// Small components that all pages use.

import { fill, h, svg } from "./dom.js";
import { formatValue, relativeTime, runStatus, sentenceCase } from "./labels.js";

const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z";
const ICONS = {
  good: "m5 12.5 4.5 4.5L19 7.5",
  bad: "M6.5 6.5l11 11m0-11-11 11",
  unsure: "M8.5 9a3.5 3.5 0 1 1 5.3 3c-1.2.7-1.8 1.4-1.8 2.7M12 18.5v.1",
  busy: `${RING}M12 7.5V12l3 2`,
  plain: "M7 12h10",
  alert: "M12 4 2.5 20h19zM12 10v4m0 3v.1",
  chat: "M7 4h10a4 4 0 0 1 4 4v7a4 4 0 0 1-4 4H3V8a4 4 0 0 1 4-4z",
  inbox: "M3 13 6 5h12l3 8v6H3zm0 0h5l1.5 3h5l1.5-3h5",
  runs: "M3 12h4l3-7 4 14 3-7h4",
  agents: "M4 4h16v6H4zm0 10h16v6H4zM8 7h.1M8 17h.1",
  plus: "M12 5v14M5 12h14",
  send: "M12 19V5m-6 6 6-6 6 6",
  stop: "M7 7h10v10H7z",
  undo: "M8 5 4 9l4 4M4 9h10a5.5 5.5 0 0 1 0 11h-3",
  menu: "M4 7h16M4 12h16M4 17h16",
  shield: "M12 3 5 6v6c0 4 3 7 7 9 4-2 7-5 7-9V6z",
  plug: "M9 3v5m6-5v5M6 8h12v3a6 6 0 0 1-12 0zm6 9v4",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  user: "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM5 20c1-6 13-6 14 0",
};

export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": true }, svg("path", { d: ICONS[name] }));

/** Shows a term from labels.js. The icon and label repeat the colour's meaning, for accessibility. */
export const badge = ({ label, tone = "plain", meaning }) =>
  h("span", { class: ["badge", tone], title: meaning || null }, tone !== "plain" && icon(tone), label);

export const runBadge = (run) => badge(runStatus(run));

export const button = (label, onclick, { kind, symbol, ...props } = {}) =>
  h("button", { type: "button", class: ["button", kind], onclick, ...props }, symbol && icon(symbol), label);

/** A button that asks again, with the `consequence`, before it does something that cannot be undone. */
export function confirmButton(label, consequence, onConfirm) {
  const show = (...children) => {
    fill(element, children);
    element.lastChild.focus();
  };
  const confirm = (event) => event.detail > 1 || onConfirm(); // A double click is not a second thought.
  const ask = () => show(h("span", { class: "small" }, consequence), button(`Yes, ${label.toLowerCase()}`, confirm, { kind: "danger" }), button("Keep it", () => show(first), { kind: "quiet" }));
  const first = button(label, ask);
  const element = h("div", { class: "row" }, first);
  return element;
}

/** A checkbox for each role, for a form's field `roles`. */
export const roleChoices = (roles, { checked = false } = {}) =>
  h("fieldset", { class: "roles" },
    h("legend", null, "Roles"),
    h("div", { class: "row" }, roles.map((role) => h("label", null, h("input", { type: "checkbox", name: "roles", value: role, checked }), role))));

export const time = (moment) =>
  h("time", { datetime: moment, title: new Date(moment).toLocaleString() }, relativeTime(moment));

export const code = (text) => h("pre", { class: "code" }, text);

export const jsonView = (value) => code(JSON.stringify(value ?? null, null, 2));

/** A plan's text, with line numbers. */
export const script = (text) =>
  h("pre", { class: "code script" }, text.trimEnd().split("\n").map((line) => h("span", null, line, "\n")));

/** An object's fields, as names and values in plain words. */
export const fields = (object) =>
  h("dl", { class: "fields" },
    Object.entries(object).map(([name, value]) => [h("dt", null, sentenceCase(name)), h("dd", null, formatValue(value))]));

export const disclosure = (key, summary, ...children) =>
  h("details", { class: "disclosure", "data-key": key }, h("summary", null, summary), children);

export const notice = (tone, ...children) =>
  h("div", { class: ["notice", tone], role: tone === "bad" && "alert" }, icon("alert"), h("div", null, children));

export const loading = (what = "Loading") =>
  h("div", { class: "state", role: "status" }, h("span", { class: "spinner" }), h("p", null, `${what}…`));

export const emptyState = (title, text, ...actions) =>
  h("div", { class: "state" }, h("h2", null, title), h("p", null, text), actions);

export const errorState = (error, retry) =>
  h("div", { class: "state", role: "alert" },
    icon("alert"),
    h("h2", null, error.status === 0 ? "No connection" : "That didn’t load"),
    h("p", null, error.message),
    retry && button("Try again", retry));
