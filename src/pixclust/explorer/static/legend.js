// The legend, in which classes are isolated, named and merged.

import { button, el, percent, swatch } from "./dom.js";
import { cssColor } from "./painting.js";

export class Legend {
  /** The indices whose buttons are pressed. */
  chosen = new Set();
  #rows = [];

  /** `onchoose()` says that `chosen` has changed. `onname(rows, name)` gets null to take a name back. */
  constructor({ onchoose, onname }) {
    Object.assign(this, { onchoose, onname });
    this.list = el("div", { class: "legend", role: "group", "aria-label": "Isolate classes" });
    const apply = () => this.#give(this.name.value.trim() || `class ${[...this.chosen].sort((a, b) => a - b).join("+")}`);
    // Not a form, which a notebook's sandbox may keep from being submitted.
    const onkeydown = (event) => {
      if (event.key !== "Enter" || event.isComposing) return;
      event.preventDefault();
      apply();
    };
    this.name = el("input", { type: "text", "aria-label": "Name", placeholder: "Name", onkeydown });
    this.apply = button("", apply);
    this.reset = button("Reset", () => this.#give(null), { title: "Take back the name, and any merging" });
    this.form = el("div", {}, this.name, this.apply, this.reset);
    this.hint = el("span", { class: "hint" }, "Press classes to isolate, name or merge them.");
    this.naming = el("div", { class: "naming" }, this.hint, this.form);
  }

  /**
   * A row is a class's `{name, share}`, or `{}` for a palette's color. `naming` is "free", or "required" where
   * classes cannot do without names. Buttons are kept from one result to the next, so that the focus stays.
   */
  show(rows, colors, naming) {
    const { list, chosen } = this;
    this.#rows = rows;
    for (const index of chosen) if (index >= rows.length) chosen.delete(index);
    while (list.children.length > rows.length) list.lastChild.remove();
    rows.forEach(({ name, share }, index) => {
      const entry = list.children[index] ?? list.appendChild(button("", () => this.#choose(index)));
      const [isClass, color] = [share !== undefined, cssColor(colors, index)];
      const words = isClass ? [el("b", {}, index), name && el("i", {}, name), el("span", {}, percent(share))] : [];
      entry.replaceChildren(swatch(color), ...words.filter(Boolean));
      entry.title = `Isolate ${name ?? color}`;
      entry.className = isClass ? "" : "bare";
      entry.ariaLabel = isClass ? `Class ${name ?? index}, ${percent(share)}` : `Color ${index}, ${color}`;
      entry.ariaPressed = chosen.has(index);
    });
    this.naming.hidden = !naming;
    this.form.hidden = !(this.hint.hidden = chosen.size > 0);
    this.apply.textContent = chosen.size > 1 ? `Merge ${chosen.size} classes` : "Rename";
    this.reset.hidden = naming === "required" || !rows[0]?.name;
  }

  #choose(index) {
    if (!this.chosen.delete(index)) this.chosen.add(index);
    this.name.value = this.#rows[[...this.chosen][0]]?.name ?? "";
    this.onchoose();
  }

  #give(name) {
    const indices = [...this.chosen];
    this.list.children[Math.min(...indices)].focus();
    this.onname(indices.map((index) => this.#rows[index]), name);
  }
}
