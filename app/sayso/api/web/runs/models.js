// The Models panel, which shows each prompt and reply verbatim.

import { badge } from "../lib/components.js";
import { h, region } from "../lib/dom.js";
import { count, sentenceCase } from "../lib/labels.js";
import { formatDuration } from "./event_labels.js";
import { dataView, latestItems, lazyDisclosure, mutedText, panel } from "./panel_components.js";

const SPEAKERS = { system: "Instructions", user: "Message", assistant: "Its earlier reply" };

export const dollars = (usd) => `$${usd.toFixed(usd < 1 ? 4 : 2)}`;

export const promptView = (prompt) => prompt.map(({ role, content }) => dataView(SPEAKERS[role], content));
export const replyView = ({ text, error }) => [text && dataView("Its reply", text), error && dataView("Error", error)];

export function modelsPanel(events) {
  const body = h("div", { class: "stack entries" });
  const element = panel("Models", body);
  let calls;
  const draw = region(body, () => (calls.length > 0 ? latestItems("earlier", calls, "model call", callItem) : mutedText("No model has been asked yet.")));
  return {
    element,
    show({ groups }) {
      element.hidden = !events.some(({ event }) => event === "model_call");
      calls = groups.models;
      draw(calls.map((call) => call.end?.seq));
    },
  };
}

function callItem({ seq, role, step, prompt, end }) {
  const facts = end
    ? [end.model, `${count(end.input_tokens, "token")} in, ${end.output_tokens} out`, end.cost_usd === null ? "no price" : dollars(end.cost_usd), formatDuration(end.ms)]
    : [];
  return h("article", null,
    h("div", { class: "entry-title" },
      h("h3", null, sentenceCase(role), step && ` for ${step}`),
      !end ? badge({ label: "No reply yet", tone: "busy" }) : end.error && badge({ label: "Failed", tone: "bad" })),
    mutedText([`Event ${seq}`, ...facts].filter(Boolean).join(" · ")),
    lazyDisclosure(`prompt-${seq}`, "What it was shown", () => promptView(prompt)),
    end && lazyDisclosure(`reply-${seq}`, "What it said", () => replyView(end)));
}
