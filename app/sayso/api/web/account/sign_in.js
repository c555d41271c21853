// The sign-in page. It redeems a sign-in link, or explains how to sign in.

import { get, loadSession, post } from "../lib/api.js";
import { button, code, loading, notice } from "../lib/components.js";
import { fill, h } from "../lib/dom.js";

const FAILURES = new Map([
  ["stale", "That sign-in took too long, or began in another tab or browser."],
  ["denied", "Your identity provider did not sign you in."],
  ["unreachable", "Your identity provider can’t be reached. Try again in a moment."],
  ["refused", "Sayso could not accept your identity provider’s answer. The server’s log says why."],
]);

export async function mount(root, params, signal) {
  const methods = await get("/v1/sign-in", { signal });
  const failure = FAILURES.get(params.query.get("failed"));
  if (params.code) await signIn(root, params.code, methods, signal);
  else fill(root, card(failure && notice("bad", failure), instructions(methods)));
}

async function signIn(root, linkCode, methods, signal) {
  fill(root, card(loading("Signing in")));
  try {
    await post("/v1/session", { code: linkCode }, { signal });
    location.replace("#/chat"); // This also removes the code from the browser's history.
  } catch (error) {
    const session = await loadSession().catch(() => null);
    if (signal.aborted) return;
    fill(root, card(
      notice("bad", error.status === 422 ? "This is not a sign-in link." : error.message),
      error.isTransient ? button("Try again", () => signIn(root, linkCode, methods, signal), { kind: "primary" }) : instructions(methods),
      session && h("a", { class: "button", href: "#/chat" }, `Continue as ${session.user.id}`)));
  }
}

const card = (...children) =>
  h("div", { class: "sign-in" },
    h("div", { class: "card stack" }, h("img", { src: "/static/icon.svg", alt: "" }), h("h1", null, "Sign in to Sayso"), children));

const muted = (text) => h("p", { class: "muted" }, text);

function instructions({ provider, in_browser, sign_out_url }) {
  if (!provider) {
    return [
      muted("Sayso has no passwords. You sign in with a link that works once. Ask an admin for one, or run this where the server runs:"),
      code("sayso link"),
    ];
  }
  if (!in_browser) {
    return [muted(`This server takes tokens from ${provider}. To sign in here too, its operator sets:`), code("SAYSO_OIDC_CLIENT_ID")];
  }
  const here = location.hash.slice(1);
  const query = /^\/(?!sign-in)[!-~]{0,999}$/.test(here) ? `?${new URLSearchParams({ page: here })}` : "";
  return [
    muted(`You sign in with your account at ${provider}.`),
    h("a", { class: "button primary", href: `/v1/oidc/sign-in${query}` }, "Sign in"),
    sign_out_url && h("a", { class: "button quiet", href: sign_out_url }, "Sign out there too"),
  ];
}
