// The form that makes an agent's token.

import { post, session } from "../lib/api.js";
import { button, notice, roleChoices } from "../lib/components.js";
import { fill, h } from "../lib/dom.js";
import { count } from "../lib/labels.js";

const DAYS = [1, 7, 30, 90];
const DEFAULT_DAYS = 30;

export function tokenForm(onMade) {
  const { roles } = session.user;
  const problem = h("div");
  const name = h("input", { name: "name", required: true, maxlength: 200, autocomplete: "off", placeholder: "Desktop assistant" });
  const form = h("form", { class: "stack", onsubmit: submit, oninput: () => fill(problem) },
    h("div", { class: "entries" },
      h("label", { class: "entry" }, "Name", name),
      h("label", { class: "entry" }, "Expires after",
        h("select", { name: "days" }, DAYS.map((days) => h("option", { value: days, selected: days === DEFAULT_DAYS }, count(days, "day")))))),
    roles.length > 0 && roleChoices(roles, { checked: true }),
    h("div", { class: "row" },
      button("Make a token", null, { kind: "primary", type: "submit" }),
      h("p", { class: "muted small" }, "The agent acts as ", h("strong", null, session.user.id), ", with only these roles.")),
    problem);
  let sending = false;

  async function submit(event) {
    event.preventDefault();
    if (sending) return;
    const data = new FormData(form);
    const request = { name: name.value, roles: data.getAll("roles"), expires_in_days: Number(data.get("days")) };
    if (!request.name.trim()) return fill(problem, notice("bad", "Name the agent, so that you can tell its token from others."));
    if (roles.length > 0 && request.roles.length === 0) return fill(problem, notice("bad", "Pick at least one role."));
    sending = true;
    try {
      onMade(await post("/v1/agent-tokens", request));
      name.value = "";
      fill(problem);
    } catch (error) {
      fill(problem, notice("bad", error.message));
    }
    sending = false;
  }

  return form;
}
