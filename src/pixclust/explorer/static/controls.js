// The form of one view, built from the table in controls.py.

import { el } from "./dom.js";

export class Controls {
  #rows = new Map();

  /** `onchange` is called whenever `values` has changed. */
  constructor(controls, start, onchange) {
    this.values = Object.fromEntries(controls.map(({ name, default: value }) => [name, start[name] ?? value]));
    this.onchange = onchange;
    for (const control of controls) this.#rows.set(control.name, { control, ...this.#row(control) });
    this.node = el("div", { class: "controls" }, [...this.#rows.values()].map((row) => row.node));
    this.#refresh();
  }

  /** Move the slider of K to what a rule chose. */
  showChosen(k) {
    if (!this.#rows.has("k") || this.#applies(this.#rows.get("k").control, this.values)) return;
    this.values.k = k;
    this.#refresh();
  }

  #set(name, value, source) {
    this.values[name] = value;
    if (name === "k") this.values.rule = "fixed";
    this.#refresh(source);
    this.onchange();
  }

  #applies({ when }, values) {
    return Object.entries(when).every(([name, allowed]) => allowed.includes(values[name]));
  }

  /** `source` is being typed in, and is left as it is. */
  #refresh(source) {
    for (const [name, { control, node, inputs }] of this.#rows) {
      // K stays in view while a rule chooses it: moving it is how you take over.
      node.hidden = !this.#applies(control, name === "k" ? { ...this.values, rule: "fixed" } : this.values);
      for (const input of inputs.filter((each) => each !== source)) {
        input[input.type === "checkbox" ? "checked" : "value"] = this.values[name];
      }
    }
  }

  #row({ name, label, choices, span }) {
    if (choices) {
      const options = Object.entries(choices).map(([value, text]) => el("option", { value }, text));
      const onchange = () => this.#set(name, menu.value);
      const menu = el("select", { name, "aria-label": label, onchange }, options);
      return { node: el("label", { class: "control" }, el("span", {}, label), menu), inputs: [menu] };
    }
    if (!span) {
      const box = el("input", { type: "checkbox", name, onchange: () => this.#set(name, box.checked) });
      return { node: el("label", { class: "check" }, box, label), inputs: [box] };
    }
    const [min, max, step] = span;
    const oninput = ({ target }) => {
      if (target.value !== "" && target.validity.valid) this.#set(name, target.valueAsNumber, target);
    };
    const slider = el("input", { type: "range", name, min, max, step, "aria-label": label, oninput });
    const typed = { type: "number", min, step: Number.isInteger(step) ? 1 : "any", oninput };
    const box = el("input", { ...typed, onblur: () => this.#refresh() });
    const node = el("div", { class: "control" }, el("label", {}, el("span", {}, label), box), slider);
    return { node, inputs: [slider, box] };
  }
}
