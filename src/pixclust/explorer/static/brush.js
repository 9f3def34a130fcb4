// The brush that paints examples: its classes, its strokes and its panel. examples.py turns strokes into pixels.

import { button, el, swatch } from "./dom.js";
import { cssColor, distinctColor } from "./painting.js";

/** The brush's width in CSS pixels: the least, at first, and the most. */
const WIDTHS = { min: 2, value: 14, max: 60 };

/** Tools that are not classes. The eraser's strokes have no name. */
const ERASER = { name: "" };
const HAND = {};

const rounded = (pixel) => pixel.map((place) => Math.round(10 * place) / 10);

export class Brush {
  /** The slicing and the plane that are shown. */
  where = {};
  #classes = [];
  #strokes = [];
  #tool = null;
  #stroke = null;
  #isOffered = false;
  #group = Math.random().toString(36);

  /** `onchange()` says that the examples have changed, `ontoggle(isOn)` that they came into or out of use. */
  constructor({ onchange, ontoggle, ondraw }) {
    Object.assign(this, { onchange, ondraw });
    this.toggle = button("Paint", () => ontoggle(this.#turn(!this.isOn)), { title: "Paint examples of each class" });
    this.width = el("input", { type: "range", ...WIDTHS, "aria-label": "Brush size" });
    this.list = el("div", { class: "tools", role: "radiogroup", "aria-label": "Brush" });
    const add = button("Add class", () => this.#list(this.#add()));
    const undo = button("Undo", () => this.#strokes.pop() && onchange());
    const size = el("label", { class: "hint" }, "Size", this.width);
    this.node = el("div", { class: "brush", hidden: true }, this.list, add, undo, size);
  }

  /** Start again, with the strokes of an earlier `examples()`. */
  load(strokes) {
    this.#classes = [];
    const toolFor = (name) => (name ? (this.#named(name) ?? this.#add(name)) : ERASER);
    this.#strokes = strokes.map(({ name, ...rest }) => ({ ...rest, tool: toolFor(name) }));
    while (this.#classes.length < 2) this.#add();
    this.#list(this.#classes[0]);
    this.#turn(strokes.length > 0);
  }

  /** Only some views take examples. */
  offer(isOffered) {
    this.#isOffered = isOffered;
    this.toggle.hidden = !isOffered;
    this.node.hidden = !this.isOn;
  }

  get isOn() {
    return this.#isOffered && this.toggle.ariaPressed === "true";
  }

  get isReady() {
    return this.isOn && this.#tool !== HAND;
  }

  get isDown() {
    return this.#stroke !== null;
  }

  /** In the screen's own pixels. */
  get radius() {
    return (this.width.valueAsNumber * devicePixelRatio) / 2;
  }

  /** The strokes for a request. There are none until two classes have some. */
  examples() {
    const strokes = this.#strokes.map(({ tool, points, ...rest }) => ({ ...rest, name: tool.name, points: [...points] }));
    const isEnough = new Set(strokes.map(({ name }) => name).filter(Boolean)).size > 1;
    return this.isOn && isEnough ? strokes : [];
  }

  /** The strokes to draw. */
  visible() {
    const isHere = ({ slicing, plane }) => this.isOn && slicing === this.where.slicing && plane === this.where.plane;
    const colorOf = ({ name }) => (name ? cssColor(this.colorOf(name), 0) : null);
    return this.#strokes.filter(isHere).map((stroke) => ({ ...stroke, color: colorOf(stroke.tool) }));
  }

  /** The RGBA color of a class, by its name. */
  colorOf(name) {
    return distinctColor(this.#named(name)?.hue ?? 0);
  }

  /** Give one name to all the classes that have any of `names`, which makes them one class. */
  rename(names, name) {
    for (const each of this.#classes) if (names.includes(each.name)) each.name = name;
    this.#list(this.#tool);
    this.onchange();
  }

  begin(pixel, scale) {
    this.#stroke = { ...this.where, tool: this.#tool, radius: this.radius / scale, points: [rounded(pixel)] };
    this.#strokes.push(this.#stroke);
    this.onchange();
  }

  /** Points that are closer than half the radius would hardly change the stroke. */
  extend(pixel) {
    const { points, radius } = this.#stroke;
    if (Math.hypot(...points.at(-1).map((place, axis) => place - pixel[axis])) < radius / 2) return;
    points.push(rounded(pixel));
    this.onchange();
  }

  end() {
    this.#stroke = null;
  }

  /** Take back the stroke that is being made, as when a second finger starts a pinch. */
  cancel() {
    if (!this.isDown) return;
    this.end();
    this.#strokes.pop();
    this.onchange();
  }

  #turn(isOn) {
    this.toggle.ariaPressed = isOn;
    this.offer(this.#isOffered);
    return isOn;
  }

  #named(name) {
    return this.#classes.find((each) => each.name === name);
  }

  /** A class with the first color and the first letter that are free. */
  #add(name) {
    const nameOf = (hue) => `class ${(hue + 10).toString(36).toUpperCase()}`;
    let hue = 0;
    while (this.#classes.some((each) => each.hue === hue) || this.#named(nameOf(hue))) hue++;
    this.#classes.push({ name: name ?? nameOf(hue), hue });
    return this.#classes.at(-1);
  }

  #remove(tool) {
    this.#classes = this.#classes.filter((each) => each !== tool);
    this.#strokes = this.#strokes.filter((stroke) => stroke.tool !== tool);
    this.#list(this.#classes[0] ?? this.#add());
    this.onchange();
  }

  #list(chosen) {
    this.#tool = chosen;
    const row = (tool, label, shown, ...rest) => {
      const onchange = () => {
        this.#tool = tool;
        this.ondraw();
      };
      const radio = el("input", { type: "radio", name: this.#group, "aria-label": label, checked: tool === chosen, onchange });
      const onfocusin = ({ target }) => target.type === "text" && radio.click();
      return el("div", { class: "tool", onfocusin }, el("label", {}, radio, shown), rest);
    };
    const classRow = (tool, number) => {
      const onchange = () => {
        name.value = tool.name = name.value.trim() || tool.name;
        this.onchange();
      };
      const name = el("input", { type: "text", value: tool.name, "aria-label": `Name of brush ${number + 1}`, onchange });
      const remove = button("×", () => this.#remove(tool), { "aria-label": `Remove brush ${number + 1}` });
      return row(tool, `Brush ${number + 1}`, swatch(cssColor(this.colorOf(tool.name), 0)), name, remove);
    };
    this.list.replaceChildren(...this.#classes.map(classRow), row(ERASER, "Erase", "Erase"), row(HAND, "Move", "Move"));
  }
}
