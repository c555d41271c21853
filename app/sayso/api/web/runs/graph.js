// The plan as a graph, and the step that is picked in it.

import { diagnosticList, gates } from "../chat/steps.js";
import { h, region, svg } from "../lib/dom.js";
import { badge, disclosure, icon } from "../lib/parts.js";
import { baseStep, isPartlyDone, isPlansCall, isUnknown } from "../lib/shapes.js";
import { SOURCES, agentOf, count, sentence, standing, stepStatus, toolWords } from "../lib/words.js";
import { layOut } from "./layout.js";
import { answerView, arrowKeys, checkList, dataView, keepInView, latest, lazily, legend, panel, quiet } from "./parts.js";
import { during } from "./story.js";
import { span } from "./words.js";

export function graphPanel(signal) {
  const [head, canvas, below] = [h("div", { class: "stack" }), h("div", { class: "graph", onkeydown: arrowKeys }), h("div", { class: "stack" })];
  let now, picked;

  const drawHead = region(head, planHead);
  const drawGraph = region(canvas, (nodes, end, room) => nodes.length > 0 && drawing(nodes, end, room, pick));
  const drawBelow = region(below, (id) => {
    const step = now.run.plan?.steps.find((each) => each.id === id);
    if (step) return stepDetail(step, now);
    return !canvas.hidden && h("div", { class: "row spread" }, legend({ data: "Uses its result", order: "Comes after" }), quiet("Pick a step to see its calls."));
  });

  function pick(id) {
    picked = picked === id ? null : id;
    draw();
  }

  function draw() {
    const { run, story, event } = now;
    const nodes = (run.plan?.steps ?? []).map((step) => ({
      ...step,
      partly: isPartlyDone(step, run),
      turns: new Set(during([...story.calls.filter(isPlansCall), ...story.models], run.plan, step).map((call) => call.step)).size,
      picked: step.id === picked,
      present: step.id === baseStep(event.data.step),
    }));
    canvas.hidden = nodes.length === 0;
    drawHead(run.plan && { ...run.plan, steps: nodes.length }, story.plans.at(-1)?.gates, run.diagnostics, run.status);
    drawGraph(nodes, run.outcome ? standing(run) : null, canvas.clientWidth);
    drawBelow(picked, run.seq, canvas.hidden);
  }

  const resizing = new ResizeObserver(() => now && requestAnimationFrame(draw));
  const element = panel("Plan", head, canvas, below);
  resizing.observe(element);
  signal.addEventListener("abort", () => resizing.disconnect());
  return {
    element,
    show(moment) {
      now = moment;
      draw();
      const present = canvas.querySelector(".present");
      if (present) keepInView(canvas, present);
    },
  };
}

function planHead(plan, verification, diagnostics, status) {
  if (!plan) return [quiet(status === "finished" ? "No plan was made." : "There is no plan yet."), diagnosticList(diagnostics)];
  const found = verification?.diagnostics ?? [];
  const { error: errors = [], warning: warnings = [] } = Object.groupBy(found, (each) => each.severity);
  return [
    h("div", { class: "row spread" }, quiet(`Version ${plan.version}, ${SOURCES[plan.source]}`), gates(found, !verification)),
    diagnosticList(errors),
    warnings.length > 0 && disclosure("warnings", h("span", { class: "warned" }, count(warnings.length, "warning")), diagnosticList(warnings)),
    plan.steps === 0 && verification?.ok && quiet("This plan calls no tools."),
  ];
}

function drawing(nodes, end, room, pick) {
  const { width, height, boxes, curves } = layOut(nodes, room);
  const px = (sizes) => Object.fromEntries(Object.entries(sizes).map(([name, size]) => [name, `${size}px`]));
  const place = (id) => {
    const { x, y, ...size } = boxes.get(id);
    return px({ left: x, top: y, ...size });
  };
  const terminal = (id, tone, symbol, title) => h("span", { class: ["terminal", tone], style: place(id), title }, symbol && icon(symbol));
  const entry = nodes.find((node) => node.picked) ?? nodes[0];
  return h("div", { class: "drawing", style: px({ width, height }), role: "toolbar", "aria-label": "Steps" },
    svg("svg", { width, height, "aria-hidden": true },
      svg("marker", { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 5, markerHeight: 5, orient: "auto" }, svg("path", { d: "M0 0 8 4 0 8z" })),
      curves.map(({ path, data, arrives }) => svg("path", { class: ["link", data && "data"], d: path, "marker-end": arrives && "url(#arrow)" }))),
    terminal("start", "busy", "chat", "The request"),
    nodes.map((node) => nodeButton(node, { style: place(node.id), tabindex: node === entry ? 0 : -1, onclick: () => pick(node.id) })),
    terminal("end", end?.tone ?? "plain", end?.tone, end?.label ?? "The end"));
}

function nodeButton({ id, tool, effect, status, partly, turns, picked, present, depends_on }, props) {
  const { label, tone } = stepStatus(partly ? "partly" : status);
  return h("button", { type: "button", class: ["node", tone, present && "present"], "data-key": id, "aria-pressed": picked, title: tool, ...props },
    h("span", { class: "node-about" }, h("span", null, [id, agentOf(tool)].filter(Boolean).join(" · ")), " ", effect === "write" && h("span", { class: "node-write" }, "Write")), " ",
    h("strong", null, toolWords(tool)), " ",
    h("span", { class: "node-status" }, icon(tone), label, turns > 1 && ` × ${turns}`),
    depends_on.length > 0 && h("span", { class: "visually-hidden" }, `, uses ${depends_on.join(", ")}`));
}

function stepDetail(step, { run, story }) {
  const written = (value) => (isUnknown(value) ? value.$unknown : JSON.stringify(value));
  const facts = [
    [`Line ${step.line}`, h("code", null, run.plan.text.split("\n")[step.line - 1]?.trim())],
    ...Object.entries(step.args).map(([name, value]) => [sentence(name), h("code", null, written(value))]),
    step.depends_on.length > 0 && ["Uses", step.depends_on.join(", ")],
    step.permission && ["Permission", h("code", null, step.permission)],
    step.risks.length > 0 && ["Risks", step.risks.map(sentence).join(", ")],
  ];
  return h("section", { class: "picked stack", "aria-label": `Step ${step.id}` },
    h("div", { class: "row" }, h("h3", null, `${step.id} · ${step.tool}`), badge(stepStatus(step.status))),
    h("dl", { class: "fields" }, facts.filter(Boolean).map(([name, value]) => [h("dt", null, name), h("dd", null, value)])),
    checkList(during(story.checks, run.plan, step), "checks"),
    h("div", null, latest("calls", during(story.calls, run.plan, step), "call", callItem)));
}

function callItem({ seq, step, tool, purpose, attempt, args, end }) {
  const notes = [
    step.includes("[") && step,
    { before: "read beforehand", after: "read back" }[purpose],
    attempt > 1 && `attempt ${attempt}`,
    end ? span(end.ms) : "no answer yet",
    end?.ok === false && "failed",
  ];
  return lazily(`call-${seq}`, [h("code", null, tool), notes.filter(Boolean).map((note) => ` · ${note}`)],
    () => [!end?.hidden && dataView("Arguments", args), end && answerView(end)]);
}
