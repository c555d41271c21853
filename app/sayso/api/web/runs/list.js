// The Runs page, which lists runs with filters and paging.

import { get, poll, session } from "../lib/api.js";
import { button, emptyState, errorState, loading, runBadge, time } from "../lib/components.js";
import { fill, h, region } from "../lib/dom.js";
import { count } from "../lib/labels.js";
import { loadStylesheet } from "../lib/stylesheet.js";
import { runUrl } from "../lib/urls.js";
import { cause, formatDuration } from "./event_labels.js";
import { apiQuery, filterBar, isFiltered } from "./filters.js";

const PAGE_SIZE = 25;
const POLL_MS = 10_000;

/** The URL of the list as the user left it, for the inspector's back link. */
export let listUrl = "#/runs";

/** The API's cursors lead only to older runs, so each page's newer neighbour is remembered. */
const newerCursors = new Map();

export async function mount(root, { query }, signal) {
  await loadStylesheet("runs");
  if (signal.aborted) return;
  const results = h("div", { class: "stack", tabindex: -1 });
  const liveStatus = h("p", { class: "visually-hidden", role: "status" });
  const filters = filterBar(go, signal);
  const draw = region(results, (state) => {
    if (!state) return loading("Loading runs");
    if (state.error) return errorState(state.error, refresh);
    return state.items.length > 0 ? [table(state.items), pager(state.next)] : noRuns(query);
  });
  let pending;

  async function refresh({ quietly } = {}) {
    pending?.abort();
    const requestSignal = AbortSignal.any([signal, (pending = new AbortController()).signal]);
    try {
      const page = await get(`/v1/runs?limit=${PAGE_SIZE}&${apiQuery(query)}`, { signal: requestSignal });
      draw(page, String(query), new Date().getMinutes()); // "5 minutes ago" moves with the clock.
      if (!quietly) fill(liveStatus, `${count(page.items.length, "run")} shown`);
    } catch (error) {
      if (!requestSignal.aborted && !quietly) draw({ error }, error.message);
    }
    if (!requestSignal.aborted) results.ariaBusy = "false";
  }

  function go(wanted) {
    query = wanted;
    listUrl = `#/runs${query.size > 0 ? `?${query}` : ""}`;
    if (location.hash !== listUrl) history.pushState(null, "", listUrl);
    results.ariaBusy = "true";
    return refresh();
  }

  async function goToPage(cursor) {
    const wanted = new URLSearchParams(query);
    if (cursor) wanted.set("cursor", cursor);
    else wanted.delete("cursor");
    await go(wanted);
    results.focus({ preventScroll: true });
    root.scrollTo(0, 0);
  }

  function pager(next) {
    const here = query.get("cursor");
    if (next) newerCursors.set(next, here);
    return (here || next) && h("nav", { class: "row pager", "aria-label": "More runs" },
      button(!here || newerCursors.has(here) ? "Newer" : "Newest", () => goToPage(newerCursors.get(here)), { disabled: !here, "data-key": "newer" }),
      button("Older", () => goToPage(next), { disabled: !next, "data-key": "older" }));
  }

  fill(root,
    h("div", { class: "page runs stack" },
      h("header", null, h("h1", null, "Runs"), h("p", { class: "muted" }, "Every request, with what it did and how that was checked.")),
      filters.element, liveStatus, results));
  filters.show(query);
  draw(null);
  listUrl = location.hash;
  results.ariaBusy = "true";
  poll(() => results.ariaBusy === "true" || refresh({ quietly: true }), POLL_MS, signal);
  await refresh();
}

function noRuns(query) {
  const link = (href, label) => h("a", { class: "button", href }, label);
  return h("div", { class: "card" },
    isFiltered(query) || query.has("cursor")
      ? emptyState("No runs match", "Try a longer time, or fewer filters.", link("#/runs", "Show all runs"))
      : emptyState("No runs yet", "Each request becomes a run, which you can replay here step by step.", link("#/chat", "Make a request")));
}

function table(runs) {
  const heads = ["Request", "Outcome", "Writes", "Took", "Started"];
  return h("div", { class: "card run-table" },
    h("table", { "aria-label": "Runs" },
      h("thead", null, h("tr", null, heads.map((head) => h("th", { scope: "col" }, head)))),
      h("tbody", null, runs.map(row))));
}

function describeWrites(effects) {
  if (effects.length === 0) return "No writes";
  const undone = effects.filter((effect) => effect.undone).length;
  const confirmed = effects.filter((effect) => effect.verdict === "PASS").length;
  return undone > 0 ? `${undone} of ${effects.length} undone` : `${confirmed} of ${effects.length} confirmed`;
}

function row(run) {
  const tools = [...new Set(run.plan?.steps.map((step) => step.tool))];
  return h("tr", null,
    h("td", null,
      h("a", { href: runUrl(run.id), "data-key": run.id }, run.goal.intent),
      h("p", { class: "muted small" }, run.user !== session.user.id && [h("strong", null, run.user), " · "], tools.join(", ") || "No tools")),
    h("td", null, runBadge(run), cause(run) && h("p", { class: "muted small" }, cause(run))),
    h("td", null, describeWrites(run.effects)),
    h("td", null, formatDuration(run.usage.seconds * 1000)),
    h("td", null, time(run.created_at)));
}
