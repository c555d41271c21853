// Groups a run's events into calls, model calls, plans, writes, waits and checks. An entry is an event's
// data with its `seq` and its plan's `version`. Once a later event closes it, that event is its `end`.

import { baseStep } from "../lib/run_data.js";

export function groupEvents(events) {
  const groups = { calls: [], models: [], plans: [], writes: [], waits: [], checks: [] };
  const open = new Map();
  let reads = []; // The `before` reads since a write last acquired its lock.

  for (const { id: seq, event, data } of events) {
    const plan = groups.plans.at(-1);
    const write = groups.writes.at(-1);
    const wait = groups.waits.at(-1);
    const entry = { ...data, seq, version: data.version ?? plan?.version };
    const begin = (list, key) => open.set(key, list[list.push(entry) - 1]);
    const close = (key) => Object.assign(open.get(key) ?? {}, { end: entry });

    // A wait may also end with no decision: it expires, or a late read-back settles the write.
    if (wait && !wait.end && (entry.asks_again || ["decision", "connected", "effect", "withdrawn", "recovery", "cancel", "complete", "waiting"].includes(event))) wait.end = entry;
    switch (event) {
      case "tool_call":
        begin(groups.calls, data.call);
        if (data.purpose === "before") reads.push(entry);
        if (data.purpose === "after" && write?.step === data.step) write.after.push(entry);
        break;
      case "tool_result": close(data.call); break;
      case "model_call": begin(groups.models, `model ${data.id}`); break;
      case "model_reply": close(`model ${data.id}`); break;
      case "plan": groups.plans.push({ ...entry, findings: [] }); break;
      case "verification": if (plan) plan.gates = data; break;
      case "critique": plan.findings.push(...data.findings); break;
      case "recovery": if (plan && ["revise", "replan"].includes(data.action)) plan.failure ??= data; break;
      case "decision": if (plan && ["revise", "edit"].includes(data.action)) plan.decision = data; break;
      case "claim": reads = []; break;
      case "write": groups.writes.push({ ...entry, before: reads.filter((read) => read.step === data.step), after: [] }); break;
      case "effect": write.end = entry; break;
      case "withdrawn": groups.writes.pop(); break;
      case "waiting": groups.waits.push(entry); break;
      case "check": groups.checks.push(entry); break;
    }
  }
  return groups;
}

/** Returns the entries that belong to a step of the given plan. The step `undo()` owns every undo. */
export const entriesOfStep = (entries, plan, step) =>
  entries.filter((each) =>
    each.version === plan.version && (step.tool === "undo" ? each.step?.startsWith("undo:") : baseStep(each.step) === step.id));
