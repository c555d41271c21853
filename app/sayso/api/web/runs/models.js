// What each model was shown, word for word, and what it said.

import { h, region } from "../lib/dom.js";
import { badge } from "../lib/parts.js";
import { count, sentence } from "../lib/words.js";
import { dataView, latest, lazily, panel, quiet } from "./parts.js";
import { span } from "./words.js";

const SPEAKERS = { system: "Instructions", user: "Message", assistant: "Its earlier reply" };

export const dollars = (usd) => `$${usd.toFixed(usd < 1 ? 4 : 2)}`;

export const promptView = (prompt) => prompt.map(({ role, content }) => dataView(SPEAKERS[role], content));
export const replyView = ({ text, error }) => [text && dataView("Its reply", text), error && dataView("Error", error)];

export function modelsPanel(events) {
  const body = h("div", { class: "stack entries" });
  const element = panel("Models", body);
  let calls;
  const draw = region(body, () => (calls.length > 0 ? latest("earlier", calls, "model call", callItem) : quiet("No model has been asked yet.")));
  return {
    element,
    show({ story }) {
      element.hidden = !events.some(({ event }) => event === "model_call");
      calls = story.models;
      draw(calls.map((call) => call.end?.seq));
    },
  };
}

function callItem({ seq, role, step, prompt, end }) {
  const facts = end
    ? [end.model, `${count(end.input_tokens, "token")} in, ${end.output_tokens} out`, end.cost_usd === null ? "no price" : dollars(end.cost_usd), span(end.ms)]
    : [];
  return h("article", null,
    h("div", { class: "entry-title" },
      h("h3", null, sentence(role), step && ` for ${step}`),
      !end ? badge({ label: "No reply yet", tone: "busy" }) : end.error && badge({ label: "Failed", tone: "bad" })),
    quiet([`Event ${seq}`, ...facts].filter(Boolean).join(" · ")),
    lazily(`prompt-${seq}`, "What it was shown", () => promptView(prompt)),
    end && lazily(`reply-${seq}`, "What it said", () => replyView(end)));
}
