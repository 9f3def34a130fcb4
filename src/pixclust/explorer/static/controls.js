// The form of one view for one image, built from what controls/form.py describes.

import { el, menu, setOptions } from "./dom.js";

/** Whether a value cannot apply to the image. */
const isBarred = ({ barred, choices }, value) => barred.includes(value) || choices?.every(([choice]) => choice !== value);

export class Controls {
  #rows = new Map();
  /** The K that a rule chose. It is only shown, so the user's own K is still there to return to. */
  #found = null;
  #hasExamples = false;

  /**
   * `wanted` holds what the user has set, and outlives this form. What cannot apply to the image is taken out of
   * it. `onchange()` says that it has changed.
   */
  constructor(controls, wanted, onchange) {
    Object.assign(this, { wanted, onchange });
    for (const control of controls) {
      if (isBarred(control, wanted[control.name])) delete wanted[control.name];
      this.#rows.set(control.name, { control, ...this.#row(control) });
    }
    // Among other bands, the default for one of an index's two may be the band that was chosen for the other.
    if (this.#value("band_a") === this.#value("band_b")) for (const name of ["band_a", "band_b"]) delete wanted[name];
    this.node = el("div", { class: "controls" }, [...this.#rows.values()].map((row) => row.node));
    this.#refresh();
  }

  /** The values of the controls that apply. */
  settings(hasExamples) {
    const isChanged = hasExamples !== this.#hasExamples;
    this.#hasExamples = hasExamples;
    if (isChanged) this.#refresh();
    const names = [...this.#rows.keys()].filter((name) => this.#applies(name));
    return Object.fromEntries(names.map((name) => [name, this.#value(name)]));
  }

  /** Follow a result: show the K that a rule chose, and offer its classes by name. */
  follow(classes) {
    this.#found = classes.flatMap(({ members }) => members).length;
    const { control, inputs } = this.#rows.get("object_class") ?? {};
    if (control && !control.choices) setOptions(inputs[0], classes.map(({ name }, index) => [index, name ?? index]));
    this.#refresh(this.node.querySelector("input[type=number]:focus"));
  }

  /** The settings with which the fit runs from a random start, if it can and does not yet. */
  get randomStart() {
    const start = { init: "random", ...(this.#rows.has("k") && { rule: "fixed", k: this.#found }) };
    const isRandom = this.#applies("init") && this.#value("init") === "random";
    return this.#applies("init", start) && !isRandom && !this.#value("document") ? start : null;
  }

  set(values, source) {
    Object.assign(this.wanted, values);
    this.#refresh(source);
    this.onchange();
  }

  /** A checkbox whose default cannot apply has its other value. */
  #value(name) {
    const control = this.#rows.get(name)?.control;
    if (!control) return name === "examples" && this.#hasExamples;
    return this.wanted[name] ?? (isBarred(control, control.default) ? !control.default : control.default);
  }

  #applies(name, supposed = {}) {
    const when = this.#rows.get(name)?.control.when;
    const holds = ([other, allowed]) => allowed.includes(supposed[other] ?? this.#value(other));
    return Boolean(when) && Object.entries(when).every(holds);
  }

  #edit(name, value, source) {
    const implied = {
      k: { rule: "fixed" },
      rule: value === "fixed" && { k: this.wanted.k ?? this.#found },
      // The search for a size only takes colors away, so it starts from all of them unless the user chose.
      size: { colors: this.wanted.colors ?? this.#rows.get("colors")?.control.span[1] },
    };
    this.set({ [name]: value, ...implied[name] }, source);
  }

  /** `source` is being typed in, and is left as it is. */
  #refresh(source) {
    for (const [name, { control, node, inputs }] of this.#rows) {
      // K stays in view while a rule chooses it: moving it is how you take over.
      node.hidden = !this.#applies(name, name === "k" ? { rule: "fixed" } : {});
      const value = (name === "k" && !this.#applies(name) && this.#found) || this.#value(name);
      for (const input of inputs.filter((each) => each !== source)) {
        if (input.type === "checkbox") input.checked = value;
        else if (input.type === "number") input.value = value || !control.zero ? value / control.unit : "";
        // If the class of the objects is gone, views.py takes the last.
        else input.value = name === "object_class" ? Math.min(value, input.length - 1) : value;
      }
    }
  }

  #row({ name, label, choices, span, barred, zero, unit }) {
    if (choices || name === "object_class") {
      const list = menu(label, choices ?? [[0, 0], [1, 1]], () => this.#edit(name, span ? Number(list.value) : list.value));
      list.name = name;
      for (const option of list.options) option.disabled = barred.includes(option.value);
      return { node: el("label", { class: "control" }, el("span", {}, label), list), inputs: [list] };
    }
    if (!span) {
      const onchange = () => this.#edit(name, box.checked);
      const box = el("input", { type: "checkbox", name, disabled: barred.length > 0, onchange });
      const title = box.disabled && "This image allows no choice.";
      return { node: el("label", { class: "check", title }, box, label), inputs: [box] };
    }
    const [min, max, step] = span;
    const onslide = () => this.#edit(name, slider.valueAsNumber, slider);
    const ontype = () => {
      const value = unit > 1 ? Math.round(box.value * unit) : Number(box.value);
      if ((box.value !== "" || zero) && box.validity.valid) this.#edit(name, value, box);
    };
    const slider = el("input", { type: "range", name, min, max, step, "aria-label": label, oninput: onslide });
    const typed = { type: "number", min, step: Number.isInteger(step) && unit === 1 ? 1 : "any", placeholder: zero };
    const box = el("input", { ...typed, oninput: ontype, onblur: () => this.#refresh() });
    const node = el("div", { class: "control" }, el("label", {}, el("span", {}, label), box), slider);
    return { node, inputs: [slider, box] };
  }
}
