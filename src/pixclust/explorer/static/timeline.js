// The iteration slider and its play button.

import { button, clamp, el } from "./dom.js";

/** A whole fit plays in about this many milliseconds, within these limits for one iteration. */
const DURATION = 5000;
const [SHORTEST, LONGEST] = [30, 600];

export class Timeline {
  #isPlaying = false;
  #timer = null;

  /** `onchange` gets an iteration, or null for the finished fit. */
  constructor(onchange) {
    this.onchange = onchange;
    const oninput = () => {
      this.pause();
      this.#go(this.slider.valueAsNumber);
    };
    this.play = button("Play", () => this.#toggle(), { class: "play" });
    this.slider = el("input", { type: "range", min: 0, max: 0, "aria-label": "Iteration", oninput });
    this.label = el("output");
    this.node = el("div", { class: "timeline", hidden: true }, this.play, this.slider, this.label);
  }

  /** Follow the result that is shown. The slider is moved only if no newer one is on its way. */
  show(objective, iteration, isNewest) {
    this.node.hidden = !objective;
    if (!objective) return;
    const last = Math.max(0, objective.values.length - 1);
    const ending = `${objective.converged ? "Converged" : "Stopped"} after ${last}`;
    const midway = iteration === 0 ? "The start" : `Iteration ${iteration} of ${last}`;
    this.label.value = !last ? "No iterations" : iteration === null ? ending : midway;
    this.label.title = last ? "" : "A rule may make its model without iterating. Set K yourself to see a fit.";
    if (!isNewest) return;
    this.play.disabled = this.slider.disabled = !last;
    this.slider.max = last;
    this.slider.value = iteration ?? last;
    clearTimeout(this.#timer);
    if (iteration === null) this.pause();
    if (this.#isPlaying) this.#timer = setTimeout(() => this.#go(iteration + 1), clamp(DURATION / last, SHORTEST, LONGEST));
  }

  pause() {
    clearTimeout(this.#timer);
    this.#isPlaying = false;
    this.play.textContent = "Play";
  }

  #toggle() {
    if (this.#isPlaying) return this.pause();
    this.#isPlaying = true;
    this.play.textContent = "Pause";
    this.#go(this.slider.value === this.slider.max ? 0 : this.slider.valueAsNumber + 1);
  }

  #go(iteration) {
    this.onchange(iteration < Number(this.slider.max) ? iteration : null);
  }
}
