// Keeps the stage supplied: the original, the result, finer patches of both, and the pixel under the pointer.

import { el, percent, swatch } from "./dom.js";
import { latest } from "./latest.js";
import { Layer, cssColor } from "./painting.js";
import { Stage } from "./stage.js";

/** A finer patch is asked for once the view has rested for this many milliseconds. */
const REST = 150;

const INDEX_NAMES = { regions: "Region", quantize: "Color" };

export class Viewer {
  #image = null;
  #shown = null;
  #look = null;
  #original = null;
  #detail = null;
  /** For the whole image, and for the part in view. */
  #originals = [new Layer(), new Layer()];
  #results = [new Layer(), new Layer()];
  #pixel = null;
  #timer = null;

  constructor(ask) {
    this.readout = el("div", { class: "readout", role: "status", "aria-label": "Pixel", hidden: true });
    this.stage = new Stage({ onmove: () => this.#refineSoon(), onpoint: (pixel) => this.#point(pixel) });
    this.stage.node.append(this.readout);
    const both = (request) => Promise.all(["original", "indices"].map((kind) => ask({ ...request, kind })));
    this.askOriginal = latest(ask, (request, reply) => this.#showOriginal(request, reply));
    this.askDetail = latest(both, (request, replies) => this.#showDetail(request, replies));
    this.askProbe = latest(ask, (request, reply) => this.#showProbe(request, reply));
  }

  open(image) {
    this.#image = image;
    this.#shown = this.#original = this.#detail = null;
    this.stage.open(image);
    this.setPlane(image.plane);
  }

  /** Turn to a frame or a slice. */
  setPlane(plane) {
    this.overview = { ...this.stage.overview(), plane };
    this.askOriginal({ kind: "original", image: this.#image.key, patch: this.overview });
  }

  /** Draw a result, `{request, buffer}`, in the way that `Layer.paint` takes as `look`. */
  show(shown, look) {
    if (shown !== this.#shown) {
      this.#detail = null;
      this.#refineSoon();
    }
    this.#shown = shown;
    this.#look = look;
    const patches = [{ patch: shown.request.patch, buffer: shown.buffer }, this.#detail].filter(Boolean);
    const isOverlay = look.outlines || look.isolated !== null;
    this.stage.set("result", patches.map((patch, level) => this.#results[level].paint(patch, look)), isOverlay);
    this.#point(this.#pixel);
  }

  #showOriginal(request, { buffers }) {
    if (request.image !== this.#image.key || !buffers.length) return;
    this.#original = this.#originals[0].copy(request.patch, buffers[0]);
    this.stage.set("original", [this.#original]);
    this.#refineSoon();
  }

  #refineSoon() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      const patch = this.#shown && this.#original && this.stage.detail();
      if (patch) this.askDetail(this.#about(patch));
      else if (this.#detail) {
        this.#detail = null;
        this.show(this.#shown, this.#look);
        this.stage.set("original", [this.#original]);
      }
    }, REST);
  }

  #showDetail(request, [original, indices]) {
    if (!this.#isShown(request) || !original.buffers.length || !indices.buffers.length) return;
    this.#detail = { patch: request.patch, buffer: indices.buffers[0] };
    this.stage.set("original", [this.#original, this.#originals[1].copy(request.patch, original.buffers[0])]);
    this.show(this.#shown, this.#look);
  }

  /** A request about a patch of the result that is shown. */
  #about(patch) {
    const { request } = this.#shown;
    return { ...request, patch: { ...patch, plane: request.patch.plane } };
  }

  /** Requests about a result share its settings object, which is never changed. */
  #isShown(request) {
    return request.settings === this.#shown?.request.settings;
  }

  #point(pixel) {
    this.#pixel = pixel;
    if (pixel && this.#shown) this.askProbe({ ...this.#about({ x: pixel[0], y: pixel[1] }), kind: "probe" });
    else this.readout.hidden = true;
  }

  #showProbe(request, { content }) {
    if (!this.#pixel || !this.#isShown(request) || content.error) return;
    const { values, moreBands, index, memberships } = content;
    const chip = (number, text) => el("span", {}, swatch(cssColor(this.#look.colors, number)), text);
    const pair = ([name, value]) => el("span", {}, el("i", {}, name), ` ${value}`);
    const name = `${INDEX_NAMES[request.view] ?? "Class"} ${index}`;
    this.readout.replaceChildren(
      el("p", {}, el("b", {}, index === null ? "Left out" : chip(index, name)), [["x", request.patch.x], ["y", request.patch.y]].map(pair)),
      el("p", {}, values.map(pair), moreBands > 0 && el("i", {}, `and ${moreBands} more`)),
      el("p", { hidden: !memberships.length }, memberships.map(([number, share]) => chip(number, `${number}: ${percent(share)}`))),
    );
    this.readout.hidden = false;
  }
}
