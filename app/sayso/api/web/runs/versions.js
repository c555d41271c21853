// The Script panel, which shows the plan's text and compares any two versions.

import { badge, script } from "../lib/components.js";
import { h, region } from "../lib/dom.js";
import { DECISIONS, SOURCES, count } from "../lib/labels.js";
import { align } from "./diff.js";
import { failureLabel } from "./event_labels.js";
import { findingList, mutedText, panel, scrolling } from "./panel_components.js";

export function versionsPanel() {
  const body = h("div", { class: "stack" });
  const element = panel("Script", body);
  const chosen = {};
  let plans;

  function picker(label, side, plan) {
    const onchange = ({ target }) => {
      chosen[side] = Number(target.value);
      draw(plans, chosen);
    };
    return [
      h("label", { for: `compare-${side}` }, label),
      h("select", { id: `compare-${side}`, "data-key": side, value: plan.version, onchange },
        plans.map(({ version }) => h("option", { value: version }, `Version ${version}`))),
    ];
  }

  const draw = region(body, () => {
    if (plans.length < 2) return plans.map((plan) => [scrolling(script(plan.text)), findingList(plan.findings)]);
    const version = (side, otherwise) => plans.find((plan) => plan.version === chosen[side]) ?? plans.at(otherwise);
    const [from, to] = [version("from", -2), version("to", -1)];
    const lines = compare(from.text, to.text);
    const marked = (tag) => lines.filter((line) => line.tag === tag).length;
    return [
      h("ol", { class: "bare versions", "aria-label": "Versions" }, plans.map(versionItem)),
      h("div", { class: "row spread" },
        h("div", { class: "row small" }, picker("Compare", "from", from), picker("with", "to", to)),
        mutedText(marked("ins") + marked("del") === 0 ? "No difference" : `${count(marked("ins"), "line")} added, ${marked("del")} removed`)),
      scrolling(h("pre", { class: "code patch" }, lines.map(patchLine))),
    ];
  });

  return {
    element,
    show({ groups }) {
      plans = groups.plans;
      element.hidden = plans.length === 0;
      draw(plans, chosen);
    },
  };
}

function versionItem({ version, source, gates, failure, decision, findings }) {
  return h("li", null,
    h("div", { class: "entry-title" },
      h("p", null, h("strong", null, `Version ${version}`), h("span", { class: "muted" }, `, ${SOURCES[source]}`)),
      gates && badge(gates.ok ? { label: "Passed the gates", tone: "good" } : { label: "Refused", tone: "bad" })),
    decision
      ? mutedText(`${decision.by} ${DECISIONS[decision.action]}`, decision.note && `: “${decision.note}”`)
      : failure && mutedText(`${failureLabel(failure.failure_class)}. `, findings.length === 0 && failure.message),
    findingList(findings));
}

function compare(...texts) {
  const [old, now] = texts.map((text) => text.trimEnd().split("\n"));
  return align(old, now).map(([i, j]) => ({ i, j, text: old[i] ?? now[j], tag: i === null ? "ins" : j === null ? "del" : "span" }));
}

function patchLine({ i, j, text, tag }) {
  const margin = [i === null ? "" : i + 1, j === null ? "" : j + 1, { ins: "+", del: "−" }[tag] ?? ""];
  return h(tag, null, margin.map((each) => h("span", { "data-margin": each })), h("span", null, text));
}
