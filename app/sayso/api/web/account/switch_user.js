// The dialog in which an admin makes a sign-in link for any user and roles.

import { post, session } from "../lib/api.js";
import { button, notice, roleChoices } from "../lib/components.js";
import { copyText } from "../lib/copy.js";
import { fill, h } from "../lib/dom.js";

export function open() {
  const result = h("div", { class: "stack", "aria-live": "polite" });
  const form = h("form", { class: "stack", onsubmit: submit, oninput: () => fill(result) },
    h("label", { class: "entry" }, "User",
      h("input", { name: "user", required: true, maxlength: 200, autocomplete: "off", autocapitalize: "none", spellcheck: "false" })),
    roleChoices(session.known_roles),
    h("div", { class: "row" },
      button("Make a link", null, { kind: "primary", type: "submit" }),
      button("Close", () => dialog.close(), { kind: "quiet" })));
  const dialog = h("dialog", { class: "switch-user", "aria-labelledby": "switch-user-title", onclose: onClose },
    h("div", { class: "stack" },
      h("h2", { id: "switch-user-title" }, "Switch user"),
      h("p", { class: "muted" }, "Make a sign-in link for someone else. Open it in a private window to be both people at once."),
      form,
      result));

  async function submit(event) {
    event.preventDefault();
    const data = new FormData(form);
    const invitation = { user: data.get("user"), roles: data.getAll("roles") };
    if (!invitation.user.trim()) return fill(result, notice("bad", "Name a user."));
    if (session.known_roles.length && !invitation.roles.length) return fill(result, notice("bad", "Pick at least one role."));
    try {
      fill(result, linkView(await post("/v1/sign-in-links", invitation)));
      result.querySelector("input").focus();
    } catch (error) {
      fill(result, notice("bad", error.message));
    }
  }

  function onClose() {
    dialog.remove();
    document.querySelector(".account")?.focus(); // The menu item that had the focus is hidden.
  }

  document.body.append(dialog);
  dialog.showModal();
}

function linkView({ url, expires_at }) {
  const field = h("input", { class: "mono", readonly: true, value: url, onfocus: () => field.select() });
  const until = new Date(expires_at).toLocaleTimeString([], { timeStyle: "short" });
  const status = h("p", { class: "muted small" }, `It works once, until ${until}.`);

  async function copy() {
    const isCopied = await copyText(url, () => field.focus());
    fill(status, isCopied ? `Copied. It works once, until ${until}.` : "The link is selected. Copy it with your keyboard.");
  }

  return [
    h("label", { class: "entry made" }, "Sign-in link", field),
    h("div", { class: "row" }, button("Copy", copy), h("a", { class: "button", href: url }, "Use it here"), status),
  ];
}
