// The Inbox page, which lists the runs that wait for this person's decision.

import { get, poll, publish, session } from "../lib/api.js";
import { badge, emptyState, errorState, loading, time } from "../lib/components.js";
import { fill, h } from "../lib/dom.js";
import { DECISIONS } from "../lib/labels.js";
import { chatUrl, runUrl } from "../lib/urls.js";
import { decisionCard } from "./decision_card.js";
import { waitKey } from "./decisions.js";
import { stepSummary } from "./pending_step.js";

const POLL_MS = 5000;

export async function mount(root, { query }, signal) {
  const list = h("div", { class: "inbox-list stack" });
  const state = h("div", null, loading());
  // Entries are keyed by wait and never removed, so that no card moves just as it is clicked.
  const entries = new Map();

  async function refresh() {
    try {
      const { items, next } = await get("/v1/approvals", { signal });
      const waiting = new Set(items.map(waitKey));
      if (!next) for (const [key, each] of entries) if (!waiting.has(key)) each.markGone();
      for (const run of items.filter((each) => !entries.has(waitKey(each)))) {
        entries.set(waitKey(run), entry(run, refresh));
        list.append(entries.get(waitKey(run)).element);
        publish("changed");
      }
      fill(state,
        next && h("p", { class: "muted" }, "More are waiting. They appear as you decide these."),
        entries.size === 0 && emptyState("Nothing waits for you", "Requests that need your decision appear here."));
    } catch (error) {
      if (entries.size === 0) fill(state, errorState(error, refresh));
    }
  }

  fill(root,
    h("div", { class: "page inbox stack" },
      h("header", null, h("h1", null, "Inbox"), h("p", { class: "muted" }, "Nothing here goes ahead until it is decided.")),
      list,
      state));
  poll(refresh, POLL_MS, signal);
  await refresh();
  // A notice links to one run.
  [...entries.values()].find((each) => each.runId === query.get("run"))?.element.focus();
}

function entry(run, onDecided) {
  const isOwn = run.user === session.user.id;
  const requester = run.agent ? `${isOwn ? "your" : `${run.user}’s`} agent` : isOwn ? "you" : run.user;
  const { steps } = run.waiting;
  const others = steps.length > 1 && h("span", null, `and ${(steps.length - 1).toLocaleString("en")} more`);
  const close = (term, more) => fill(body, h("p", { class: "card row", role: "status" }, badge(term), steps.slice(0, 1).map(stepSummary), others, more));
  const card = decisionCard(run, (action) => {
    const { given, needed } = run.waiting;
    const rest = action === "approve" && given + 1 < needed &&
      h("span", { class: "muted" }, `${given + 1} of ${needed} approvals. The rest must come from other people.`);
    close({ label: `You ${DECISIONS[action]}`, tone: action === "approve" ? "good" : "plain" }, rest);
    element.focus();
    onDecided();
  });
  const body = h("div", null, card.element);
  const element = h("article", { class: "inbox-entry stack", tabindex: -1 },
    h("header", null,
      h("h2", null, run.goal.intent),
      h("p", { class: "muted small" },
        "Asked by ", h("strong", null, requester), " ", time(run.created_at), " · ",
        isOwn
          ? h("a", { href: chatUrl(run.conversation_id) }, run.agent ? "Open the session" : "Open the chat")
          : h("a", { href: runUrl(run.id) }, "Inspect the run"))),
    body);
  return { runId: run.id, element, markGone: () => card.element.isConnected && close({ label: "No longer waiting" }) };
}
