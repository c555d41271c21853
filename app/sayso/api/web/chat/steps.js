// Shows a plan's three gates, its diagnostics and its steps.

import { icon } from "../lib/components.js";
import { h } from "../lib/dom.js";
import { GATES, agentOf, formatValue, inUnits, sentenceCase, stepStatus, toolLabel } from "../lib/labels.js";
import { baseStep, isPartlyDone, isUnknown } from "../lib/run_data.js";

const TICK_MS = 160;
const MAX_LINES = 12;

const statusIcon = (tone) => h("span", { class: ["mark", tone] }, tone === "plain" ? null : icon(tone));

export function gates(diagnostics, unverified = false) {
  const refusing = new Set(diagnostics.filter((each) => each.severity === "error").map((each) => each.gate));
  // A plan with a syntax error never reaches the other two gates.
  const unparsed = diagnostics.some((each) => each.code === "syntax");
  const stateOf = (gate) => {
    if (refusing.has(gate)) return ["bad", "refused"];
    return unverified || unparsed ? ["plain", "not checked"] : ["good", "passed"];
  };
  return h("ul", { class: "gates bare", "aria-label": "Gates" },
    Object.entries(GATES).map(([gate, label]) => {
      const [tone, words] = stateOf(gate);
      return h("li", { class: tone, title: `The ${gate} gate: ${words}` },
        icon(tone),
        tone === "bad" ? `Not ${label.toLowerCase()}` : label,
        h("span", { class: "visually-hidden" }, `: ${words}`));
    }));
}

/** Reveals the gates' icons one by one. After a redraw, the animation resumes at `sinceMs`. */
export function animateGates(card, sinceMs) {
  const marks = card.querySelectorAll(".gates .icon");
  if (sinceMs > marks.length * TICK_MS || matchMedia("(prefers-reduced-motion: reduce)").matches) return;
  marks.forEach((each, index) => each.animate({ scale: [0, 1] }, { duration: TICK_MS, delay: index * TICK_MS - sinceMs, fill: "backwards" }));
}

export const diagnosticList = (diagnostics) =>
  diagnostics.length > 0 &&
  h("ul", { class: "diagnostics bare" },
    diagnostics.map(({ severity, line, message, hint }) =>
      h("li", { class: severity === "error" ? "bad" : "unsure" },
        h("strong", null, sentenceCase(severity), line && ` on line ${line}`), " ", message,
        hint && h("span", { class: "muted" }, " ", hint))));

/** Returns the writes that a step of the current plan made, or in a dry run would make. */
function writesOf(step, { effects, preview }) {
  if (step.effect !== "write" || ["pending", "waiting", "skipped"].includes(step.status)) return [];
  const belongsToStep = (write) => baseStep(write.step ?? write.id) === step.id;
  return [...effects, ...preview].filter((write) => belongsToStep(write) && (write.tool === step.tool || !agentOf(step.tool)));
}

function statusOf(step, writes) {
  if (step.status === "reading_back") return { label: "Reading back", tone: "busy" };
  if (writes.length > 0 && writes.every((write) => write.undone)) return { label: "Undone", tone: "plain" };
  if (step.effect === "write" && step.status === "done") return { label: "Read back", tone: "good" };
  return stepStatus(step.status);
}

const abridged = (lines) => (lines.length > MAX_LINES ? [...lines.slice(0, 3), `${lines.length - 6} more`, ...lines.slice(-3)] : lines);

const givenArguments = (args) =>
  Object.entries(args)
    .filter(([, value]) => value !== null && !isUnknown(value))
    .map(inUnits)
    .map(([name, value]) => `${sentenceCase(name).toLowerCase()}: ${formatValue(value)}`)
    .join(" · ");

/** Where a contract has no `summary`, the server gives the call as code. */
const describeWrite = ({ tool, args, summary }) => (summary.startsWith(`${tool}(`) ? givenArguments(args) : summary);

function stepRow(step, run) {
  const writes = writesOf(step, run);
  const { label, tone } = isPartlyDone(step, run) ? stepStatus("partly") : statusOf(step, writes);
  const about = writes.length > 0 ? abridged(writes.map(describeWrite)) : [givenArguments(step.args)];
  return h("li", { class: ["step", tone] },
    ["running", "reading_back"].includes(step.status) ? h("span", { class: "spinner" }) : statusIcon(tone),
    h("span", { class: "step-name" }, toolLabel(step.tool), " ", h("span", { class: "muted" }, agentOf(step.tool))),
    h("span", { class: "step-status" }, label),
    about.filter(Boolean).map((text) => h("span", { class: "step-about" }, text)));
}

export const stepList = (run) =>
  run.plan.steps.length > 0 &&
  h("ol", { class: "steps bare", "aria-label": "Steps" }, run.plan.steps.map((step) => stepRow(step, run)));
