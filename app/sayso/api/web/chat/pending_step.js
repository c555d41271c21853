// Shows one call that waits for a decision: what it does, its arguments, and why the person is asked.

import { badge, icon } from "../lib/components.js";
import { h } from "../lib/dom.js";
import { sentenceCase, toolLabel } from "../lib/labels.js";
import { baseStep, isUnknown } from "../lib/run_data.js";
import { argumentEntry } from "./exact_value.js";

const REASON_HEADINGS = { review: "Take note", approval: "Why it asks", in_doubt: "What is known" };

const unknownValue = ({ $unknown: source }) => [
  h("em", { class: "muted" }, "Not known yet"),
  typeof source === "string" && source && h("span", { class: "origin" }, "From ", h("code", null, source)),
];

function describeOrigin({ steps, said }, run, isOwn) {
  const planned = run.plan.steps.filter((step) => steps.some((id) => baseStep(id) === step.id));
  const sources = [...new Set(planned.map((step) => `the result of “${toolLabel(step.tool)}”`))];
  if (steps.length > 0 && sources.length === 0) sources.push("an earlier result");
  if (said) sources.unshift(isOwn ? "your words" : `${run.user}’s words`);
  return sources.length > 0 ? `From ${sources.join(" and ")}` : "Set by the plan";
}

function argument([name, value], origin, run, isOwn) {
  // An agent gives every value itself, so only the marks are worth showing.
  const note = origin && (!run.agent || origin.untrusted || origin.personal) &&
    h("span", { class: "origin row" },
      !run.agent && describeOrigin(origin, run, isOwn),
      origin.untrusted && badge({ label: "Written by a third party", tone: "unsure" }),
      origin.personal && badge({ label: "Personal" }));
  // Outside a review every value is known, so one that only looks unknown is shown as it is.
  if (run.waiting.kind !== "review" || !isUnknown(value)) return argumentEntry(sentenceCase(name), value, note);
  return [h("dt", null, sentenceCase(name)), h("dd", null, unknownValue(value), note)];
}

const reversibility = (undoable) =>
  h("p", { class: ["reversible", undoable ? "plain" : "unsure"] },
    icon(undoable ? "undo" : "alert"),
    undoable ? "Can be undone" : "Cannot be undone");

/** Where a contract has no `summary`, the server gives the call as code, which repeats every argument. */
export const stepSummary = ({ tool, summary }) => (summary.startsWith(`${tool}(`) ? tool : summary);

export function pendingStep(step, run, isOwn) {
  const inDoubt = run.waiting.kind === "in_doubt";
  const isRead = run.plan.steps.find((each) => each.id === baseStep(step.id))?.effect === "read";
  const inReview = run.waiting.kind === "review";
  const args = Object.entries(step.args).filter(([, value]) => !inReview || value !== null);
  return h("li", { class: "asked stack" },
    inReview
      ? h("p", { class: "summary row" }, toolLabel(step.tool), badge(isRead ? { label: "Only reads" } : { label: "Makes a change" }))
      : h("p", { class: "summary" }, stepSummary(step)),
    args.length > 0 && h("dl", { class: "fields exact-values" }, args.map((each) => argument(each, step.origins?.[each[0]], run, isOwn))),
    step.reasons.length > 0 &&
      h("div", { class: "reasons" },
        h("h4", { class: "eyebrow" }, REASON_HEADINGS[run.waiting.kind]),
        step.reasons.map((reason) => h("p", null, reason))),
    step.unchecked.length > 0 &&
      h("p", { class: "reversible unsure" }, icon("alert"), `Will not be checked: ${step.unchecked.join(", ")}`),
    step.warning && h("p", { class: "reversible bad" }, icon("alert"), `Would be refused as things stand: ${step.warning}`),
    !inDoubt && !isRead && reversibility(step.undoable));
}
