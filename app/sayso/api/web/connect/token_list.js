// Lists a person's agent tokens, and revokes them.

import { del, get } from "../lib/api.js";
import { button, confirmButton, errorState, loading, notice, time } from "../lib/components.js";
import { fill, h } from "../lib/dom.js";

export function tokenList(signal, onRevoked) {
  const list = h("div", { class: "stack" }, loading());
  const status = h("div", { role: "status", tabindex: -1 });
  let loaded = [];

  async function load(cursor) {
    try {
      const { items, next } = await get(`/v1/agent-tokens?${new URLSearchParams(cursor && { cursor })}`, { signal });
      loaded = cursor ? [...loaded, ...items] : items;
      fill(list,
        loaded.length > 0 ? h("ul", { class: "tokens bare" }, loaded.map(row)) : h("p", { class: "muted" }, "None yet."),
        next && button("Show older", () => load(next), { kind: "quiet" }));
    } catch (error) {
      fill(list, errorState(error, () => load(cursor)));
    }
  }

  async function revoke({ id, name }) {
    try {
      await del(`/v1/agent-tokens/${encodeURIComponent(id)}`);
    } catch (error) {
      if (error.status !== 404) return fill(status, notice("bad", `“${name}” was not revoked. ${error.message}`));
    }
    onRevoked(id);
    fill(status, h("p", { class: "muted" }, `“${name}” is revoked.`));
    status.focus();
    await load();
  }

  const row = (token) =>
    h("li", null,
      h("div", null,
        h("strong", null, token.name),
        h("p", { class: "muted small" }, token.roles.join(", ") || "No role", " · Added ", time(token.created_at), " · Expires ", time(token.expires_at))),
      confirmButton("Revoke", "Its agent stops working.", () => revoke(token)));

  load();
  return { element: h("div", { class: "stack" }, list, status), refresh: () => load() };
}
