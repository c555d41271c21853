// The Agents page: each agent's health and tools, and the writes that cannot be verified or undone.

import { get, poll } from "../lib/api.js";
import { badge, emptyState, errorState, icon, loading, notice } from "../lib/components.js";
import { fill, h, region } from "../lib/dom.js";
import { count, toolLabel } from "../lib/labels.js";
import { loadStylesheet } from "../lib/stylesheet.js";
import { budgetTiles } from "./budgets.js";
import { contractView } from "./contract.js";

const POLL_MS = 10_000;
const TRANSPORTS = { stdio: "A child process", http: "Over HTTP", python: "In Sayso’s process" };
const WITHHELD = { changed: "Changed", missing: "Not offered" };

const isWrite = (tool) => tool.effect === "write";

function health({ up, breaker }) {
  if (!up) return { label: "Down", tone: "bad" };
  if (breaker === "closed") return { label: "Up", tone: "good" };
  return { label: breaker === "open" ? "Paused after failures" : "Recovering", tone: "unsure" };
}

export async function mount(root, _, signal) {
  await loadStylesheet("agents");
  if (signal.aborted) return;
  const search = h("input", { type: "search", placeholder: "Find a tool", "aria-label": "Find a tool", maxlength: 100, hidden: true, oninput: draw });
  const [overview, list] = [h("div", { class: "overview" }), h("div", { class: "stack" }, loading("Loading agents"))];
  const drawOverview = region(overview, (all) => all.length > 0 && tiles(all, reveal));
  const drawList = region(list, agentList);
  const budgets = h("div", { class: "overview" });
  const drawBudgets = region(budgets, budgetTiles);
  let agents;

  function draw() {
    search.hidden = agents.length === 0;
    drawOverview(agents);
    drawList(agents, search.value.trim().toLowerCase());
  }

  function reveal(name) {
    search.value = "";
    draw();
    const details = list.querySelector(`[data-key="${CSS.escape(name)}"]`);
    details.open = true;
    details.scrollIntoView();
    details.firstChild.focus();
  }

  async function refresh() {
    try {
      const pages = await Promise.all(["/v1/agents", "/v1/budgets"].map((path) => get(path, { signal })));
      agents = pages[0].items;
      budgets.hidden = pages[1].items.length === 0;
      drawBudgets(pages[1].items);
    } catch (error) {
      return agents || fill(list, errorState(error, refresh));
    }
    draw();
  }

  fill(root,
    h("div", { class: "page agents stack" },
      h("header", { class: "row" },
        h("div", null, h("h1", null, "Agents"), h("p", { class: "muted" }, "What Sayso can call, and the contract that each call is held to.")),
        search),
      overview, budgets, list));
  poll(refresh, POLL_MS, signal);
  await refresh();
}

function tiles(agents, reveal) {
  const tools = agents.flatMap((agent) => agent.tools);
  const writes = tools.filter(isWrite);
  const healthy = agents.filter((agent) => health(agent).tone === "good");
  const tile = (title, tone, figure, rest) =>
    h("section", { class: ["card tile", tone], "aria-label": title },
      h("h2", { class: "eyebrow" }, title), h("p", { class: "figure" }, icon(tone === "good" ? tone : "alert"), figure), rest);
  const gapTile = (title, lacking, otherwise) =>
    tile(title, lacking.length > 0 ? "unsure" : "good", `${lacking.length} of ${count(writes.length, "write")}`,
      lacking.length === 0
        ? h("p", { class: "muted small" }, writes.length > 0 ? otherwise : "No tool writes.")
        : h("div", { class: "row" }, lacking.map(({ name }) => h("button", { type: "button", "data-key": `${title} ${name}`, onclick: () => reveal(name) }, name))));
  return [
    tile("Health", healthy.length === agents.length ? "good" : "bad", `${healthy.length} of ${count(agents.length, "agent")} up`,
      h("p", { class: "muted small" }, `${tools.filter((tool) => tool.allowed).length} of ${count(tools.length, "tool")} open to you.`)),
    gapTile("Cannot be verified", writes.filter((tool) => !tool.verifiable), "Every write is read back."),
    gapTile("Cannot be undone", writes.filter((tool) => !tool.reversible), "Every write has an undo."),
  ];
}

function agentList(agents, searchText) {
  if (agents.length === 0) return emptyState("No agents yet", "Add an MCP server or a REST service under “agents” in the configuration file, and restart.");
  const matches = (tool) => [tool.name, toolLabel(tool.name), tool.description].join(" ").toLowerCase().includes(searchText);
  const found = agents.map((agent) => ({ ...agent, tools: agent.tools.filter(matches) })).filter((agent) => !searchText || agent.tools.length > 0);
  return found.length > 0 ? found.map(agentCard) : emptyState("No tool matches", "Try part of its name or description.");
}

const agentCard = (agent) =>
  h("section", { class: "card agent", "aria-label": agent.name },
    h("header", { class: "stack" },
      h("div", { class: "row" },
        icon("agents"), h("h2", null, agent.name), badge(health(agent)),
        h("p", { class: "muted small" }, [count(agent.tools.length, "tool"), TRANSPORTS[agent.transport], agent.trusted ? "Trusted" : "Its text is untrusted"].join(" · "))),
      agent.error && notice("bad", agent.error)),
    agent.tools.map((tool) => toolItem(tool, agent)));

const caution = (label, tone) => h("span", { class: ["badge", tone ?? "plain"] }, tone && icon("alert"), label);

function toolItem(tool, agent) {
  const { approval } = tool.contract;
  const cautions = [
    [tool.status !== "ready", WITHHELD[tool.status], "bad"],
    [isWrite(tool) && !tool.verifiable, "Cannot be verified", "unsure"],
    [isWrite(tool) && !tool.reversible, "Cannot be undone", "unsure"],
    [isWrite(tool) && approval.length > 0, approval.some((rule) => !rule.when) ? "Needs approval" : "May need approval"],
    [!tool.allowed, "Not open to you"],
  ];
  return h("details", { class: "tool", "data-key": tool.name },
    h("summary", null,
      h("span", { class: ["effect", isWrite(tool) ? "busy" : "plain"] }, isWrite(tool) ? "Write" : "Read"), " ",
      h("span", { class: "tool-name" }, h("strong", null, toolLabel(tool.name)), " ", h("span", { class: "muted small" }, tool.description)), " ",
      h("span", { class: "row" }, cautions.map(([applies, label, tone]) => applies && caution(label, tone)))),
    h("div", { class: "stack" },
      contractView(tool, agent),
      h("a", { class: "small", href: `#/runs?${new URLSearchParams({ tool: tool.name })}` }, `Runs that called ${tool.name}`)));
}
