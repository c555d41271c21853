// The input box for requests. It keeps its text until the server has accepted it.

import { button, notice } from "../lib/components.js";
import { fill, h } from "../lib/dom.js";

const MAX_INTENT_LENGTH = 4000;
const MODES = {
  auto: ["Auto", "Runs at once, and asks where approval is needed."],
  review: ["Review", "Shows you the plan before anything runs."],
  dry_run: ["Dry run", "Only reads, and lists what it would change."],
};

/** `onSend(text, mode)` rejects with the reason if the text was not accepted. */
export function composer(onSend) {
  const text = h("textarea", { rows: 1, "aria-label": "Request", placeholder: "Say what you want done", enterkeyhint: "send", onkeydown, oninput });
  const problem = h("div");
  const hint = h("p", { class: "hint muted small" });
  // The mode is stored, so that changing pages never turns a dry run into a real one.
  let mode = MODES[sessionStorage.mode] ? sessionStorage.mode : "auto";
  let cardHint = null;
  let sending = false;

  function oninput() {
    fill(problem);
  }

  function onkeydown(event) {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) submit(event);
  }

  async function submit(event) {
    event?.preventDefault();
    const typed = text.value;
    if (sending || !typed.trim()) return;
    if ([...typed].length > MAX_INTENT_LENGTH) {
      return fill(problem, notice("bad", `A request can have at most ${MAX_INTENT_LENGTH.toLocaleString("en")} characters.`));
    }
    sending = true;
    fill(problem);
    try {
      await onSend(typed.trim(), mode);
      if (text.value.startsWith(typed)) text.value = text.value.slice(typed.length);
    } catch (error) {
      fill(problem, notice("bad", error.message));
    }
    sending = false;
    text.focus();
  }

  function setHint(words) {
    if (cardHint && words !== cardHint) fill(problem); // The error concerned a card that is gone.
    cardHint = words;
    fill(hint, cardHint ?? MODES[mode][1]);
  }

  function modeOption([value, [label, meaning]]) {
    const onchange = () => {
      mode = sessionStorage.mode = value;
      setHint(cardHint);
    };
    return h("label", { title: meaning }, h("input", { type: "radio", name: "mode", value, checked: value === mode, onchange }), label);
  }

  setHint(null);
  const element = h("form", { class: "composer", onsubmit: submit },
    problem,
    h("div", { class: "composer-box" },
      text,
      h("div", { class: "modes", role: "radiogroup", "aria-label": "Mode" }, Object.entries(MODES).map(modeOption)),
      button(null, null, { kind: "primary send", symbol: "send", type: "submit", "aria-label": "Send" })),
    hint);
  return {
    element,
    setHint,
    focus: () => text.focus(),
    send(words) {
      text.value = words;
      submit();
    },
  };
}
