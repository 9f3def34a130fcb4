// The choice of a slicing, and a slider for each axis that is not on the screen. They come from slicing.py.

import { el, menu } from "./dom.js";

export class Planes {
  #slicings = [];
  #sliders = [];

  /** `onslicing()` and `onplane()` say which of the two has changed. */
  constructor({ onslicing, onplane }) {
    Object.assign(this, { onslicing, onplane });
    this.node = el("div", { class: "planes", hidden: true });
  }

  open(slicings) {
    this.#slicings = slicings;
    const labels = slicings.map(({ label }, number) => [number, label]);
    this.menu = menu("Plane", labels, () => {
      this.#build();
      this.onslicing();
    });
    this.menu.hidden = slicings.length < 2;
    this.node.replaceChildren(this.menu);
    this.#build();
  }

  get slicing() {
    return this.#slicings[this.menu.selectedIndex];
  }

  /** The numbers of the slicing and of the plane, as a patch names them. */
  get where() {
    const plane = this.#sliders.reduce((before, { max, value }) => before * max + (value - 1), 0);
    return { slicing: this.menu.selectedIndex, plane };
  }

  #build() {
    for (const slider of this.#sliders) slider.parentNode.remove();
    this.#sliders = this.slicing.sliders.map(({ label, count, start }) => {
      const text = el("span", {}, `${label} ${start + 1} of ${count}`);
      const oninput = () => {
        text.textContent = `${label} ${slider.value} of ${count}`;
        this.onplane();
      };
      const slider = el("input", { type: "range", min: 1, max: count, value: start + 1, "aria-label": label, oninput });
      this.node.append(el("label", { hidden: count === 1 }, text, slider));
      return slider;
    });
    this.node.hidden = [...this.node.children].every((child) => child.hidden);
  }
}
