// The chat page.

import { get, newId, startRun } from "../lib/api.js";
import { errorState, loading } from "../lib/components.js";
import { fill, h } from "../lib/dom.js";
import { chatUrl } from "../lib/urls.js";
import { composer } from "./composer.js";
import { sidebar } from "./conversations.js";
import { Thread } from "./thread.js";

// Only a whole message counts: "yes, but make it two" approves nothing.
const ANSWERS = {
  approve: /^(y|yes|yep|yeah|ok|okay|sure|approve|confirm|go ahead|do it)(,? please)?[.!]*$/i,
  reject: /^(n|no|nope|reject|cancel|stop|don['’]?t)(,? (thanks|thank you))?[.!]*$/i,
};

const isYesOrNo = (card) => card?.mayDecide && ["review", "approval"].includes(card.kind);

function hintFor(card) {
  if (!card) return null;
  if (isYesOrNo(card)) return "Type yes or no. Any other request cancels this one.";
  return card.mayDecide ? "Pick one of the choices on the card." : "It goes on by itself once it is approved.";
}

export async function mount(root, params, signal) {
  const conversation = params.conversation ?? `con_${newId()}`;
  const side = sidebar(conversation, signal);
  const box = composer(send);
  const placeholder = h("div", { class: "opening" });
  const thread = new Thread(conversation, signal, () => {
    if (thread.newest) placeholder.remove();
    box.setHint(hintFor(thread.newest?.card));
  });
  // A request that got no answer may have arrived, so sending it again reuses its key.
  let unanswered = null;

  async function send(intent, mode) {
    const turn = thread.newest;
    const action = Object.keys(ANSWERS).find((name) => ANSWERS[name].test(intent));
    if (action && turn && !turn.isFinished) return answerWait(turn, action);
    const request = { intent, mode, conversation_id: conversation };
    if (unanswered?.intent !== intent || unanswered.mode !== mode) unanswered = { intent, mode, key: newId() };
    if (!signal.aborted) history.replaceState(null, "", chatUrl(conversation));
    thread.add(await startRun("/v1/runs", request, unanswered.key));
    unanswered = null;
    side.refresh();
  }

  async function load() {
    fill(placeholder, loading());
    try {
      if (params.conversation) await thread.load();
      if (!thread.newest) fill(placeholder, await welcome(box.send, signal));
    } catch (error) {
      fill(placeholder, errorState(error, load));
    }
  }

  thread.element.prepend(placeholder);
  root.classList.add("chat");
  fill(root, side.elements,
    h("div", { class: "chat-main" }, h("h1", { class: "visually-hidden" }, "Chat"), thread.element, box.element));
  if (matchMedia("(pointer: fine)").matches) box.focus();
  await load();
}

async function answerWait(turn, action) {
  const { card } = turn;
  if (action === "approve" && card?.isBeingChanged()) {
    throw new Error("A yes would approve the plan as it was. Finish your change on the card, or go back.");
  } else if (isYesOrNo(card)) {
    if (!(await card.decide(action))) throw new Error("Your answer was not taken. The card says why.");
  } else if (card?.kind === "in_doubt") {
    throw new Error("A yes or no could be misread here. Pick one of the choices on the card.");
  } else if (action === "approve" && card?.kind === "connect") {
    throw new Error("There is nothing to approve. Connect the account, and it goes on.");
  } else if (action === "reject") {
    await turn.stop();
  } else {
    throw new Error(card ? "This one is for a second person to approve." : "There is nothing to approve yet.");
  }
}

async function welcome(send, signal) {
  const { items } = await get("/v1/examples", { signal });
  const example = (text) => h("li", null, h("button", { type: "button", class: "card", onclick: () => send(text) }, text));
  return h("div", { class: "welcome stack" },
    h("img", { src: "/static/icon.svg", alt: "" }),
    h("h2", null, "What should get done?"),
    h("p", { class: "muted" }, "Every plan is checked before it runs, and every change is read back before it counts."),
    items.length > 0 && h("ul", { class: "examples bare", "aria-label": "Examples" }, items.map(example)));
}
