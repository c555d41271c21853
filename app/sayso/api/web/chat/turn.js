// One turn of a conversation: the request, its plan, any decision card, and the reply.

import { get, newId, post, publish, runPath, startRun, subscribe } from "../lib/api.js";
import { badge, button, disclosure, notice } from "../lib/components.js";
import { fill, h, region } from "../lib/dom.js";
import { describeOutcome, describeProgress, outcome } from "../lib/labels.js";
import { runUrl } from "../lib/urls.js";
import { decisionCard } from "./decision_card.js";
import { waitKey } from "./decisions.js";
import { details } from "./details.js";
import { itemCards, withCaptions } from "./item_cards.js";
import { planCard } from "./plan_card.js";
import { MAX_STEPS_IN_FULL } from "./row_table.js";
import { applyEvent } from "./run_state.js";
import { animateGates } from "./steps.js";

const MODES = { review: "Review", dry_run: "Dry run" };

const progressBar = (progress, isFinished) =>
  progress &&
  h("div", { class: "progress small" },
    !isFinished && h("progress", { "aria-label": "Writes", max: progress.total, value: progress.total - progress.not_tried }),
    describeProgress(progress));

export class Turn {
  /** The decision card that is on the screen, if any. */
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
  #regions;

  /** `run` is what the screen shows. An unfinished one is rebuilt from its first event on. */
  constructor(run, title, thread) {
    this.run = run;
    this.#thread = thread;
    const [steps, progress, wait, reply, shown, ending] = ["", "", "", "reply", "stack", ""].map((name) => h("div", { class: name }));
    this.#regions = {
      steps: region(steps, planCard),
      progress: region(progress, progressBar),
      wait: region(wait, () => this.#drawCard()),
      reply: region(reply, (text) => text),
      shown: region(shown, itemCards),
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
      this.#plan, progress, wait, reply, shown, ending, this.#problem);
    this.#draw();
    if (this.isFinished && (run.plan?.version > 1 || run.usage.model_calls > 0 || run.outcome === "REJECTED")) this.#loadHistory();
  }

  get isFinished() {
    return this.run.status === "finished";
  }

  get #lastId() {
    return this.#events.at(-1)?.id ?? 0;
  }

  /** Streams the run's events until it is over or `signal` aborts. */
  listen(signal) {
    if (this.isFinished) return;
    subscribe(this.run.id, (event) => this.#receive(event), { after: this.#lastId, signal }).catch((error) => this.#showError(error));
  }

  /** Fetches the events so far, without keeping a connection open. */
  async catchUp() {
    try {
      const { items } = await get(`${runPath(this.run.id)}/events`, { headers: { "Last-Event-ID": this.#lastId } });
      for (const event of items) this.#receive(event);
    } catch (error) {
      if (!error.isTransient) this.#showError(error);
    }
  }

  /** Fetches the run again, because a later run may have undone its writes. */
  async refresh() {
    if (!this.isFinished || !this.run.effects.some((effect) => effect.undoable)) return;
    this.#undoKey = newId(); // If that undo was rejected, the next attempt must start a new run.
    await this.#tryAction(async () => (this.run = await get(runPath(this.run.id))));
    this.#draw();
  }

  stop() {
    return this.#tryAction(() => post(`${runPath(this.run.id)}/cancel`).then(() => this.catchUp()));
  }

  /** Fetches a finished run's events, which alone hold its earlier plans and decisions. */
  async #loadHistory() {
    await this.catchUp();
    this.#thread.redraw(() => this.#draw());
  }

  #receive(event) {
    if (event.id <= this.#lastId) return;
    this.#events.push(event);
    const isPast = this.isFinished || event.id < this.run.seq;
    applyEvent(this.#rebuilt, event);
    if (isPast) return; // Events that the screen already reflects are not animated again.
    this.run = this.#rebuilt;
    if (event.event === "verification") this.#verifiedAt = performance.now();
    if (event.event === "waiting" || event.event === "complete") publish("changed");
    if (event.event === "complete") this.#thread.finished(this);
    this.#frame ??= requestAnimationFrame(() => {
      this.#frame = null;
      this.#thread.redraw(() => this.#draw());
    });
  }

  #draw() {
    const { run } = this;
    const regions = this.#regions;
    const hadFocus = this.element.contains(document.activeElement);
    this.element.dataset.status = run.status;
    this.#plan.hidden = !run.plan;
    const { plan, diagnostics, unverified, effects, preview, not_tried } = run;
    const underReview = run.waiting?.kind === "review";
    const attempts = this.#lastId >= run.seq ? this.#rebuilt.attempts : [];
    regions.steps({ plan, diagnostics, unverified, effects, preview, not_tried, underReview }, attempts);
    const { progress } = run;
    const hasBegun = progress.not_tried < progress.total;
    regions.progress(progress.total > MAX_STEPS_IN_FULL && hasBegun && progress, this.isFinished);
    regions.wait(waitKey(run));
    animateGates(this.#plan, performance.now() - this.#verifiedAt);
    const { reply, captions } = withCaptions(run.answer, run.shown);
    regions.reply(reply);
    regions.shown(run.shown, captions);
    const activity = run.stopping ? "Stopping" : (run.activity ?? (plan ? "Working" : "Planning"));
    regions.ending(run.status, run.outcome, effects.some((effect) => effect.undoable), activity, describeOutcome(run), progress.total > 1 || run.retry_of ? run.retry : null);
    if (this.#more.open) regions.details(this.#lastId, run.seq);
    if (hadFocus && !this.element.contains(document.activeElement)) this.element.focus({ preventScroll: true });
  }

  #drawCard() {
    this.card = this.run.waiting && decisionCard(structuredClone(this.run), () => this.catchUp());
    return this.card?.element;
  }

  #drawEnding(status, code, undoable, activity, meaning, retry) {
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
        retry && action(`Retry ${retry.count.toLocaleString("en")}`, null, () => this.#retry()),
        undoable && action("Undo", "undo", () => this.#undo()),
        h("a", { class: "button quiet", href: runUrl(this.run.id) }, "Inspect")));
  }

  #undo() {
    return this.#tryAction(async () => this.#thread.add(await startRun(`${runPath(this.run.id)}/undo`, undefined, this.#undoKey)));
  }

  #retry() {
    return this.#tryAction(async () => this.#thread.add(await post(`${runPath(this.run.id)}/retry`)));
  }

  async #tryAction(work) {
    fill(this.#problem);
    await work().catch((error) => this.#showError(error));
  }

  #showError(error) {
    fill(this.#problem, notice("bad", error.message));
  }
}
