// Shows one call that waits for a decision: what it does, its arguments, and why the person is asked.

import { badge, icon } from "../lib/components.js";
import { h } from "../lib/dom.js";
import { sentenceCase, toolLabel } from "../lib/labels.js";
import { baseStep, isUnknown } from "../lib/run_data.js";

const REASON_HEADINGS = { review: "Take note", approval: "Why it asks", in_doubt: "What is known" };

/** Never rounds or truncates, because an approval covers exactly the value that is shown. */
function exactValue(value, inReview) {
  // Outside a review every value is known, so one that only looks unknown is shown as it is.
  if (inReview && isUnknown(value)) {
    const source = typeof value.$unknown === "string" && value.$unknown;
    return [h("em", { class: "muted" }, "Not known yet"), source && h("span", { class: "origin" }, "From ", h("code", null, source))];
  }
  return h("span", { class: "exact" }, typeof value === "string" && value ? value : JSON.stringify(value));
}

function describeOrigin({ steps, said }, run, isOwn) {
  const planned = run.plan.steps.filter((step) => steps.some((id) => baseStep(id) === step.id));
  const sources = [...new Set(planned.map((step) => `the result of “${toolLabel(step.tool)}”`))];
  if (steps.length > 0 && sources.length === 0) sources.push("an earlier result");
  if (said) sources.unshift(isOwn ? "your words" : `${run.user}’s words`);
  return sources.length > 0 ? `From ${sources.join(" and ")}` : "Set by the plan";
}

function argument([name, value], origin, run, isOwn) {
  return [
    h("dt", null, sentenceCase(name)),
    h("dd", null,
      exactValue(value, run.waiting.kind === "review"),
      origin &&
        h("span", { class: "origin row" },
          describeOrigin(origin, run, isOwn),
          origin.untrusted && badge({ label: "Written by a third party", tone: "unsure" }),
          origin.personal && badge({ label: "Personal" }))),
  ];
}

const reversibility = (undoable) =>
  h("p", { class: ["reversible", undoable ? "plain" : "unsure"] },
    icon(undoable ? "undo" : "alert"),
    undoable ? "Can be undone" : "Cannot be undone");

export function pendingStep(step, run, isOwn) {
  const inDoubt = run.waiting.kind === "in_doubt";
  const isRead = run.plan.steps.find((each) => each.id === baseStep(step.id))?.effect === "read";
  const inReview = run.waiting.kind === "review";
  const args = Object.entries(step.args).filter(([, value]) => !inReview || value !== null);
  return h("li", { class: "asked stack" },
    inReview
      ? h("p", { class: "summary row" }, toolLabel(step.tool), badge(isRead ? { label: "Only reads" } : { label: "Makes a change" }))
      : h("p", { class: "summary" }, step.summary),
    args.length > 0 && h("dl", { class: "fields" }, args.map((each) => argument(each, step.origins?.[each[0]], run, isOwn))),
    step.reasons.length > 0 &&
      h("div", { class: "reasons" },
        h("h4", { class: "eyebrow" }, REASON_HEADINGS[run.waiting.kind]),
        step.reasons.map((reason) => h("p", null, reason))),
    !inDoubt && !isRead && reversibility(step.undoable));
}
