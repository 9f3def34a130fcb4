// The picture: zooming, panning, comparing, and pointing at a pixel with the mouse or the keys.

import { button, clamp, el, switcher } from "./dom.js";
import { Drawing } from "./drawing.js";

/** The longest side, in pixels, of the patch that shows the whole image. */
const OVERVIEW_SIDE = 1280;
const LARGEST_SCALE = 64;
const ZOOM_STEP = 1.5;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export class Stage {
  /** What is drawn: each side has a layer for the whole image, and perhaps a finer one for what is in view. */
  #layers = { original: [], result: [] };
  #isOverlay = false;
  #image = null;
  #viewport = [1, 1];
  #zoom = 1;
  #center = [0, 0];
  #cursor = null;
  #dragged = null;

  /** `onmove()` says that another part is in view, and `onpoint([x, y] | null)` names a pixel. */
  constructor({ onmove, onpoint }) {
    Object.assign(this, { onmove, onpoint });
    this.canvas = el("canvas", {
      tabindex: 0,
      role: "application",
      "aria-label": "The image. Arrow keys move over its pixels, plus and minus zoom, and 0 fits it.",
      onkeydown: (event) => this.#press(event),
      onpointerdown: (event) => this.#grab(event),
      onpointermove: (event) => this.#drag(event),
      onlostpointercapture: () => (this.#dragged = null),
      onpointerleave: ({ pointerType }) => pointerType === "mouse" && this.#point(null),
      onblur: () => this.#point(null),
      ondblclick: (event) => this.#zoomBy(2, this.#pixelAt(event)),
    });
    this.canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    const divider = { type: "range", class: "divider", min: 0, max: 100, value: 50, hidden: true };
    this.divider = el("input", { ...divider, "aria-label": "Divider", oninput: () => this.#draw() });
    this.mode = switcher("Show", { result: "Result", compare: "Compare", original: "Original" }, () => this.#draw());
    this.scaleButton = button("Fit", () => this.#zoomBy(this.#zoom > 1 ? 0 : 1 / this.#scale), {
      class: "scale",
      title: "Switch between the whole image and 100%",
    });
    this.zoomNode = el(
      "div",
      { class: "zoom" },
      button("−", () => this.#zoomBy(1 / ZOOM_STEP), { "aria-label": "Zoom out" }),
      this.scaleButton,
      button("+", () => this.#zoomBy(ZOOM_STEP), { "aria-label": "Zoom in" }),
    );
    this.node = el("div", { class: "stage" }, this.canvas, this.divider);
    new ResizeObserver(([{ contentRect }]) => {
      const scale = this.#zoom > 1 && this.#scale;
      this.#viewport = [contentRect.width || 1, contentRect.height || 1];
      if (scale) this.#zoom = Math.max(1, (this.#zoom * scale) / this.#scale);
      this.#moved();
    }).observe(this.canvas);
  }

  open(image) {
    this.#image = image;
    this.#layers = { original: [], result: [] };
    this.#zoom = 1;
    this.#point(null);
    this.#moved();
  }

  /** Replace the layers of the "original" or the "result". An overlay lets the original show through. */
  set(side, layers, isOverlay = this.#isOverlay) {
    this.#layers[side] = layers;
    this.#isOverlay = isOverlay;
    this.#draw();
  }

  /** The patch that covers the image. */
  overview() {
    const { width, height } = this.#image;
    return { x: 0, y: 0, width, height, step: Math.ceil(Math.max(width, height) / OVERVIEW_SIDE) };
  }

  /** The patch that is in view, if the screen can show more of it than the overview holds. */
  detail() {
    const step = Math.max(1, Math.round(1 / (this.#scale * devicePixelRatio)));
    if (step >= this.overview().step) return null;
    const [[x, width], [y, height]] = this.#lengths.map((length, axis) => {
      const reach = this.#viewport[axis] / this.#scale / 2;
      const start = step * Math.floor(Math.max(0, this.#center[axis] - reach) / step);
      return [start, Math.min(length, Math.ceil(this.#center[axis] + reach)) - start];
    });
    return { x, y, width, height, step };
  }

  get #lengths() {
    return [this.#image.width, this.#image.height];
  }

  /** CSS pixels for each of the image's. */
  get #scale() {
    return this.#zoom * Math.min(...this.#viewport.map((room, axis) => room / this.#lengths[axis]));
  }

  #pixelAt({ offsetX, offsetY }) {
    const from = (offset, axis) => this.#center[axis] + (offset - this.#viewport[axis] / 2) / this.#scale;
    return [offsetX, offsetY].map(from);
  }

  #zoomBy(factor, about = this.#cursor ?? this.#center) {
    if (!this.#image) return;
    const before = this.#zoom;
    this.#zoom = clamp(before * factor, 1, Math.max(1, (before * LARGEST_SCALE) / this.#scale));
    this.#center = about.map((fixed, axis) => fixed + ((this.#center[axis] - fixed) * before) / this.#zoom);
    this.#moved();
  }

  #moved() {
    if (!this.#image) return;
    this.#center = this.#lengths.map((length, axis) => {
      const reach = Math.min(length, this.#viewport[axis] / this.#scale) / 2;
      return clamp(this.#center[axis], reach, length - reach);
    });
    this.scaleButton.textContent = this.#zoom > 1 ? `${Math.round(100 * this.#scale)}%` : "Fit";
    this.canvas.classList.toggle("zoomed", this.#zoom > 1);
    this.#draw();
    this.onmove();
  }

  #wheel(event) {
    // In a page that scrolls, the wheel is the page's until the image is clicked. A pinch sets ctrlKey.
    if (!event.ctrlKey && !this.canvas.matches(":focus")) return;
    event.preventDefault();
    this.#zoomBy(2 ** (-clamp(event.deltaY, -50, 50) / 100), this.#pixelAt(event));
  }

  #grab(event) {
    this.canvas.setPointerCapture(event.pointerId);
    this.#drag(event);
    this.#dragged = this.#pixelAt(event);
  }

  #drag(event) {
    const pixel = this.#pixelAt(event);
    if (this.#dragged) {
      this.#center = this.#center.map((place, axis) => place + this.#dragged[axis] - pixel[axis]);
      this.#moved();
    } else {
      const isInside = pixel.every((place, axis) => place >= 0 && place < this.#lengths[axis]);
      this.#point(isInside ? pixel.map(Math.floor) : null);
    }
  }

  #press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const factor = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP, 0: 0 }[event.key];
    const arrow = ARROWS[event.key];
    if (factor === undefined && !arrow) return;
    event.preventDefault();
    if (!arrow) return this.#zoomBy(factor);
    const stride = event.shiftKey ? 1 : Math.ceil(12 / this.#scale);
    const from = this.#cursor ?? this.#center.map(Math.floor);
    const cursor = from.map((place, axis) => clamp(place + stride * arrow[axis], 0, this.#lengths[axis] - 1));
    this.#center = cursor.map((place, axis) => {
      const reach = (0.4 * this.#viewport[axis]) / this.#scale;
      return clamp(this.#center[axis], place - reach, place + reach);
    });
    this.#point(cursor, true);
    this.#moved();
  }

  /** Only a pixel that the keys chose gets a mark: the mouse has its own. */
  #point(pixel, isMarked = false) {
    const hadMark = this.#cursor !== null;
    this.#cursor = isMarked ? pixel : null;
    if (hadMark) this.#draw();
    this.onpoint(pixel);
  }

  #draw() {
    if (!this.#image) return;
    const { canvas } = this;
    const [width, height] = this.#viewport.map((room) => Math.round(room * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const scale = this.#scale * devicePixelRatio;
    const corner = [width, height].map((room, axis) => room / 2 - this.#center[axis] * scale);
    const mode = this.#layers.result.length ? this.mode.value : "original";
    this.divider.hidden = mode !== "compare";
    const drawing = new Drawing(canvas, this.#image, corner, scale);
    drawing.layers(this.#layers, mode, this.divider.value / 100, this.#isOverlay);
    if (this.#cursor) drawing.cursor(this.#cursor);
  }
}
