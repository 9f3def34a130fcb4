// The picture: zooming, panning, comparing, painting, and pointing at a pixel with a pointer or the keys.

import { Camera } from "./camera.js";
import { button, clamp, el, switcher } from "./dom.js";
import { Drawing } from "./drawing.js";

const ZOOM_STEP = 1.5;
const ZOOM_KEYS = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP };
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** An arrow key moves the cursor by about this many CSS pixels. */
const STRIDE = 12;

const middleOf = (spots) => [0, 1].map((axis) => spots.reduce((sum, spot) => sum + spot[axis], 0) / spots.length);
const distance = ([first, second]) => Math.hypot(first[0] - second[0], first[1] - second[1]) || 1;

export class Stage {
  camera = new Camera();
  /** Resolves once no pointer is down. */
  released = Promise.resolve();
  #onrelease = null;
  /** What is drawn: each side has a layer for the whole image, and perhaps a finer one for what is in view. */
  #layers = { original: [], result: [] };
  #isOverlay = false;
  /** Where the pointer last was in the window. The pixel under it is found again after every move of the view. */
  #pointer = null;
  /** The pixel that the keys chose. */
  #cursor = null;
  /** The spot of each pointer that is down. */
  #pressed = new Map();

  /** `onmove()` says that another part is in view, and `onpoint([x, y] | null)` names a pixel. */
  constructor(brush, { onmove, onpoint }) {
    Object.assign(this, { brush, onmove, onpoint });
    this.canvas = el("canvas", {
      tabindex: 0,
      role: "application",
      "aria-label": "The image. Arrow keys move over its pixels, plus and minus zoom, 0 fits it, and Enter paints.",
      onkeydown: (event) => this.#press(event),
      onpointerdown: (event) => this.#grab(event),
      onpointermove: (event) => this.#drag(event),
      onlostpointercapture: (event) => this.#release(event),
      onpointerleave: ({ pointerType }) => pointerType === "mouse" && this.#point(null),
      onblur: () => this.#point(null),
      ondblclick: (event) => brush.isReady || this.#zoomBy(2, this.#pixelAt(event)),
    });
    this.canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    const divider = { type: "range", class: "divider", min: 0, max: 100, value: 50, hidden: true };
    this.divider = el("input", { ...divider, "aria-label": "Divider", oninput: () => this.draw() });
    this.mode = switcher("Show", { result: "Result", compare: "Compare", original: "Original" }, () => this.draw());
    this.scaleButton = button("Fit", () => this.#zoomTo(this.camera.isFitted ? 1 : null), {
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
      const viewport = [contentRect.width, contentRect.height].map((room) => Math.floor(room * devicePixelRatio) || 1);
      // One pixel of the canvas is one of the screen, so that the browser does not scale it again.
      [this.canvas.style.width, this.canvas.style.height] = viewport.map((room) => `${room / devicePixelRatio}px`);
      [this.canvas.width, this.canvas.height] = this.camera.viewport = viewport;
      this.#moved();
    }).observe(this.node);
  }

  /** Turn to the planes of a slicing. */
  open(slicing) {
    this.#layers = { original: [], result: [] };
    this.#cursor = null;
    this.camera.open(slicing);
    this.#moved();
  }

  /** Replace the layers of the "original" or the "result". An overlay lets the original show through. */
  set(side, layers, isOverlay = this.#isOverlay) {
    this.#layers[side] = layers;
    this.#isOverlay = isOverlay;
    this.draw();
  }

  draw() {
    const { brush, camera } = this;
    const mode = this.#layers.result.length ? this.mode.value : "original";
    this.divider.hidden = mode !== "compare";
    this.canvas.classList.toggle("held", !camera.isFitted || brush.isReady);
    const drawing = new Drawing(this.canvas, camera);
    drawing.layers(this.#layers, mode, this.divider.value / 100, this.#isOverlay);
    drawing.strokes(brush.visible());
    if (this.#cursor) drawing.cursor(this.#cursor);
    else if (this.#pointer && brush.isReady) drawing.ring(this.#spotAt(this.#pointer), brush.radius);
  }

  #spotAt({ clientX, clientY }) {
    const { left, top } = this.canvas.getBoundingClientRect();
    return [clientX - left, clientY - top].map((offset) => offset * devicePixelRatio);
  }

  #pixelAt(event) {
    return this.camera.pixelAt(this.#spotAt(event));
  }

  #zoomTo(scale) {
    this.camera.zoomTo(scale, this.#cursor ?? undefined);
    this.#moved();
  }

  #zoomBy(factor, about = this.#cursor ?? undefined) {
    this.camera.zoomBy(factor, about);
    this.#moved();
  }

  #moved() {
    const { isFitted, scale } = this.camera;
    this.scaleButton.textContent = isFitted ? "Fit" : `${Math.round(100 * scale)}%`;
    this.draw();
    this.onmove();
    this.#announce();
  }

  #wheel(event) {
    // In a page that scrolls, the wheel is the page's until the image is clicked. A pinch sets ctrlKey.
    if (!event.ctrlKey && !this.canvas.matches(":focus")) return;
    event.preventDefault();
    this.#zoomBy(2 ** (-clamp(event.deltaY, -50, 50) / 100), this.#pixelAt(event));
  }

  #grab(event) {
    this.canvas.setPointerCapture(event.pointerId);
    if (!this.#pressed.size) this.released = new Promise((resolve) => (this.#onrelease = resolve));
    this.#pressed.set(event.pointerId, this.#spotAt(event));
    // A new result may have a longer legend, which must not resize the picture under the pointer.
    const { width, height } = this.node.getBoundingClientRect();
    Object.assign(this.node.style, { width: `${width}px`, flex: `0 0 ${height}px` });
    const paints = this.brush.isReady && !event.button && !event.shiftKey;
    if (this.#pressed.size > 1) this.brush.cancel();
    else if (paints) this.brush.begin(this.#pixelAt(event), this.camera.scale);
    this.#point(event);
  }

  #drag(event) {
    const [before, spot] = [[...this.#pressed.values()], this.#spotAt(event)];
    if (this.#pressed.has(event.pointerId)) {
      const after = [...this.#pressed.set(event.pointerId, spot).values()];
      if (this.brush.isDown) this.brush.extend(this.camera.pixelAt(spot));
      else {
        this.camera.pan(middleOf(before), middleOf(after));
        this.#zoomBy(after.length > 1 ? distance(after) / distance(before) : 1, this.camera.pixelAt(middleOf(after)));
      }
    }
    this.#point(event);
  }

  #release(event) {
    this.#pressed.delete(event.pointerId);
    this.brush.end();
    if (this.#pressed.size) return;
    Object.assign(this.node.style, { width: "", flex: "" });
    this.#onrelease();
  }

  #press(event) {
    const { brush, camera } = this;
    const { key } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (key in ZOOM_KEYS) this.#zoomBy(ZOOM_KEYS[key]);
    else if (key === "0") this.#zoomTo(null);
    else if (key in ARROWS) {
      this.#cursor = (this.#cursor ?? camera.center).map((place, axis) => {
        const stride = event.shiftKey ? 1 : Math.ceil((STRIDE * devicePixelRatio) / camera.scales[axis]);
        return clamp(Math.floor(place) + stride * ARROWS[key][axis], 0, camera.lengths[axis] - 1);
      });
      camera.reveal(this.#cursor);
      this.#moved();
    } else if (key === "Enter" && brush.isReady && this.#cursor) {
      brush.begin(this.#cursor.map((place) => place + 0.5), camera.scale);
      brush.end();
    } else return;
    event.preventDefault();
  }

  /** The pointer takes over from the keys. */
  #point(pointer) {
    const wasDrawn = this.#cursor || this.brush.isReady;
    [this.#pointer, this.#cursor] = [pointer, null];
    if (wasDrawn) this.draw();
    this.#announce();
  }

  #announce() {
    const pixel = this.#cursor ?? (this.#pointer && this.#pixelAt(this.#pointer).map(Math.floor));
    const isInside = pixel?.every((place, axis) => place >= 0 && place < this.camera.lengths[axis]);
    this.onpoint(isInside && !this.brush.isDown ? pixel : null);
  }
}
