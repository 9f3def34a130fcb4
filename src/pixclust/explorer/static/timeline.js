// The iteration slider and its play button.

import { button, clamp, el } from "./dom.js";

/** A whole fit plays in about this many milliseconds, within these limits for one iteration. */
const DURATION = 5000;
const [SHORTEST, LONGEST] = [30, 600];

export class Timeline {
  #isPlaying = false;
  #isRestarting = false;
  #timer = null;

  /** `onchange` gets an iteration, or null for the finished fit. `onrestart()` fits from a random start. */
  constructor({ onchange, onrestart }) {
    Object.assign(this, { onchange, onrestart });
    const oninput = () => {
      this.pause();
      this.#go(this.slider.valueAsNumber);
    };
    this.play = button("Play", () => this.#toggle(), { class: "play" });
    this.slider = el("input", { type: "range", min: 0, max: 0, "aria-label": "Iteration", oninput });
    this.label = el("output");
    this.node = el("div", { class: "timeline", hidden: true }, this.play, this.slider, this.label);
  }

  /**
   * Follow the result that is shown. The slider is moved only if no newer one is on its way.
   * A rule may make its model without iterating. Play then fits it again, if it `canRestart`.
   */
  show(objective, iteration, isNewest, canRestart) {
    const last = Math.max(0, (objective?.values.length ?? 0) - 1);
    this.node.hidden = !objective || !(last || canRestart);
    if (this.node.hidden) return this.pause();
    const ending = `${objective.converged ? "Converged" : "Stopped"} after ${last}`;
    const midway = iteration === 0 ? "The start" : `Iteration ${iteration} of ${last}`;
    this.label.value = !last ? "Fits again from random pixels, step by step" : iteration === null ? ending : midway;
    this.slider.hidden = !last;
    if (!isNewest) return;
    this.play.disabled = this.slider.disabled = false;
    this.slider.max = last;
    this.slider.value = iteration ?? last;
    clearTimeout(this.#timer);
    if (this.#isRestarting) return this.#start(0);
    if (iteration === null) this.pause();
    if (this.#isPlaying) this.#timer = setTimeout(() => this.#go(iteration + 1), clamp(DURATION / last, SHORTEST, LONGEST));
  }

  /** The slider's range belongs to the fit that is being replaced. */
  reset() {
    this.pause();
    this.play.disabled = this.slider.disabled = true;
  }

  pause() {
    clearTimeout(this.#timer);
    this.#isPlaying = this.#isRestarting = false;
    this.play.textContent = "Play";
  }

  #toggle() {
    if (this.#isPlaying) return this.pause();
    if (!this.slider.hidden) return this.#start(this.slider.value === this.slider.max ? 0 : this.slider.valueAsNumber + 1);
    this.onrestart();
    this.#isRestarting = true;
  }

  #start(iteration) {
    [this.#isPlaying, this.#isRestarting] = [true, false];
    this.play.textContent = "Pause";
    // Not at once, since a result may be in the middle of being shown.
    this.#timer = setTimeout(() => this.#go(iteration));
  }

  #go(iteration) {
    this.onchange(iteration < Number(this.slider.max) ? iteration : null);
  }
}
