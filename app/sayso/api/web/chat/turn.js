// One request in a conversation, and all that came of it.

import { runPage } from "../lib/addresses.js";
import { announce, follow, get, newId, post, runPath, start } from "../lib/api.js";
import { fill, h, region } from "../lib/dom.js";
import { badge, button, disclosure, notice } from "../lib/parts.js";
import { meaningOf, outcome } from "../lib/words.js";
import { cards, withCaptions } from "./cards.js";
import { decisionCard } from "./decision.js";
import { details } from "./details.js";
import { planCard } from "./plan.js";
import { apply } from "./progress.js";
import { tickOff } from "./steps.js";

const MODES = { review: "Review", dry_run: "Dry run" };

export class Turn {
  /** The card of the wait that is on the screen, if any. */
  card = null;
  #events = [];
  #rebuilt = {};
  #frame = null;
  #verifiedAt = -Infinity;
  #undoKey = newId();
  #problem = h("div");
  #details = h("div", { class: "details stack" });
  #more = disclosure("details", "Details", this.#details);
  #plan = h("div", { class: "plan card" });
  #thread;
  #parts;

  /** `run` is what the screen shows. An unfinished one is rebuilt from its first event on. */
  constructor(run, title, thread) {
    this.run = run;
    this.#thread = thread;
    const [steps, wait, reply, shown, ending] = ["", "", "reply", "stack", ""].map((name) => h("div", { class: name }));
    this.#parts = {
      steps: region(steps, planCard),
      wait: region(wait, () => this.#drawCard()),
      reply: region(reply, (text) => text),
      shown: region(shown, cards),
      ending: region(ending, (...data) => this.#drawEnding(...data)),
      details: region(this.#details, () => details(this.run, this.#events)),
    };
    this.#more.addEventListener("toggle", () => {
      this.#draw();
      if (this.#more.open) this.catchUp().then(() => this.#draw());
    });
    fill(this.#plan, steps, this.#more);
    this.element = h("article", { class: "turn stack", "aria-label": title, tabindex: -1 },
      h("h2", { class: "request" }, title, MODES[run.mode] && h("span", { class: "mode" }, MODES[run.mode])),
      this.#plan, wait, reply, shown, ending, this.#problem);
    this.#draw();
    if (this.isOver && (run.plan?.version > 1 || run.usage.model_calls > 0 || run.outcome === "REJECTED")) this.#recall();
  }

  get isOver() {
    return this.run.status === "finished";
  }

  get #lastId() {
    return this.#events.at(-1)?.id ?? 0;
  }

  /** Streams the run's events until it is over or `signal` aborts. */
  listen(signal) {
    if (this.isOver) return;
    follow(this.run.id, (event) => this.#take(event), { after: this.#lastId, signal }).catch((error) => this.#report(error));
  }

  /** Takes the events so far, holding no connection open. */
  async catchUp() {
    try {
      const { items } = await get(`${runPath(this.run.id)}/events`, { headers: { "Last-Event-ID": this.#lastId } });
      for (const event of items) this.#take(event);
    } catch (error) {
      if (!error.passing) this.#report(error);
    }
  }

  /** A later run may have undone this one's writes. */
  async refresh() {
    if (!this.isOver || !this.run.effects.some((effect) => effect.undoable)) return;
    this.#undoKey = newId(); // If that undo was rejected, the next is a run of its own.
    await this.#attempt(async () => (this.run = await get(runPath(this.run.id))));
    this.#draw();
  }

  stop() {
    return this.#attempt(() => post(`${runPath(this.run.id)}/cancel`).then(() => this.catchUp()));
  }

  /** What a finished run went through is only in its events. */
  async #recall() {
    await this.catchUp();
    this.#thread.redraw(() => this.#draw());
  }

  #take(event) {
    if (event.id <= this.#lastId) return;
    this.#events.push(event);
    const isPast = this.isOver || event.id < this.run.seq;
    apply(this.#rebuilt, event);
    if (isPast) return; // The past is not played again on the screen.
    this.run = this.#rebuilt;
    if (event.event === "verification") this.#verifiedAt = performance.now();
    if (event.event === "waiting" || event.event === "complete") announce("changed");
    if (event.event === "complete") this.#thread.finished(this);
    this.#frame ??= requestAnimationFrame(() => {
      this.#frame = null;
      this.#thread.redraw(() => this.#draw());
    });
  }

  #draw() {
    const { run } = this;
    const parts = this.#parts;
    const hadFocus = this.element.contains(document.activeElement);
    this.element.dataset.status = run.status;
    this.#plan.hidden = !run.plan;
    const { plan, diagnostics, unverified, effects, preview, not_tried } = run;
    const underReview = run.waiting?.kind === "review";
    const attempts = this.#lastId >= run.seq ? this.#rebuilt.attempts : [];
    parts.steps({ plan, diagnostics, unverified, effects, preview, not_tried, underReview }, attempts);
    parts.wait(run.waiting?.digest);
    tickOff(this.#plan, performance.now() - this.#verifiedAt);
    const { reply, captions } = withCaptions(run.answer, run.shown);
    parts.reply(reply);
    parts.shown(run.shown, captions);
    const activity = run.stopping ? "Stopping" : (run.activity ?? (plan ? "Working" : "Planning"));
    parts.ending(run.status, run.outcome, effects.some((effect) => effect.undoable), activity, meaningOf(run));
    if (this.#more.open) parts.details(this.#lastId, run.seq);
    if (hadFocus && !this.element.contains(document.activeElement)) this.element.focus({ preventScroll: true });
  }

  #drawCard() {
    this.card = this.run.waiting && decisionCard(structuredClone(this.run), () => this.catchUp());
    return this.card?.element;
  }

  #drawEnding(status, code, undoable, activity, meaning) {
    const action = (label, symbol, onclick) => button(label, onclick, { kind: "quiet", symbol, "data-key": label });
    if (status !== "finished") {
      return h("footer", { class: "ending" },
        status === "running" && h("span", { class: "row muted" }, h("span", { class: "spinner" }), `${activity}…`),
        h("span", { class: "actions" }, action("Stop", "stop", () => this.stop())));
    }
    const term = outcome(code);
    return h("footer", { class: ["ending", term.tone] },
      h("span", { class: "outcome" }, badge({ ...term, meaning: "" }), " ", h("span", null, meaning)),
      h("span", { class: "actions" },
        undoable && action("Undo", "undo", () => this.#undo()),
        h("a", { class: "button quiet", href: runPage(this.run.id) }, "Inspect")));
  }

  #undo() {
    return this.#attempt(async () => this.#thread.add(await start(`${runPath(this.run.id)}/undo`, undefined, this.#undoKey)));
  }

  async #attempt(work) {
    fill(this.#problem);
    await work().catch((error) => this.#report(error));
  }

  #report(error) {
    fill(this.#problem, notice("bad", error.message));
  }
}
