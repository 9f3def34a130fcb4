// Keeps the stage supplied: the original, the result, finer patches of both, and the pixel under the pointer.

import { el, percent, swatch } from "./dom.js";
import { latest } from "./latest.js";
import { Layer, cssColor } from "./painting.js";
import { Stage } from "./stage.js";

/** A finer patch is asked for once the view has rested for this many milliseconds. */
const REST = 150;

/** The readout keeps this many CSS pixels from the pixel that it describes. */
const CLEARANCE = 16;

export class Viewer {
  #key = null;
  #shown = null;
  #look = null;
  #original = null;
  #detail = null;
  /** For the whole image, and for the part in view. */
  #originals = [new Layer(), new Layer()];
  #results = [new Layer(), new Layer()];
  #pixel = null;
  #timer = null;

  constructor(ask, brush) {
    this.readout = el("div", { class: "readout", role: "status", "aria-label": "Pixel", hidden: true });
    this.stage = new Stage(brush, { onmove: () => this.#refineSoon(), onpoint: (pixel) => this.#point(pixel) });
    this.stage.node.append(this.readout);
    const both = (request) => Promise.all(["original", "indices"].map((kind) => ask({ ...request, kind })));
    this.askOriginal = latest(ask, (request, reply) => this.#showOriginal(request, reply));
    this.askDetail = latest(both, (request, replies) => this.#showDetail(request, replies));
    this.askProbe = latest(ask, (request, reply) => this.#showProbe(request, reply));
  }

  /** Turn to a slicing of the image that has this key. */
  open(key, slicing, where) {
    this.#key = key;
    this.#shown = this.#original = this.#detail = null;
    this.stage.open(slicing);
    this.setPlane(where);
  }

  /** Turn to a frame or a slice. */
  setPlane(where) {
    this.stage.brush.where = where;
    this.overview = { ...this.stage.camera.overview(), ...where };
    this.askOriginal({ kind: "original", image: this.#key, patch: this.overview });
  }

  /** Draw a result, `{request, content, buffer}`, in the way that `Layer.paint` takes as `look`; or none. */
  show(shown, look) {
    if (shown !== this.#shown) {
      this.#detail = null;
      this.#refineSoon();
    }
    this.#shown = shown;
    this.#look = look;
    const patches = shown ? [{ patch: shown.request.patch, buffer: shown.buffer }, this.#detail].filter(Boolean) : [];
    const isOverlay = Boolean(shown) && (!["own", "distinct"].includes(look.style) || look.isolated.size > 0);
    if (!this.#detail && this.#original) this.stage.set("original", [this.#original]);
    this.stage.set("result", patches.map((patch, level) => this.#results[level].paint(patch, look)), isOverlay);
    this.#point(this.#pixel);
  }

  #showOriginal(request, { buffers }) {
    if (request.image !== this.#key || request.patch.slicing !== this.overview.slicing || !buffers.length) return;
    this.#original = this.#originals[0].copy(request.patch, buffers[0]);
    this.stage.set("original", [this.#original]);
    this.#refineSoon();
  }

  #refineSoon() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      const patch = this.#shown && this.#original && this.stage.camera.detail();
      if (patch) this.askDetail(this.#about(patch));
      else if (this.#detail) {
        this.#detail = null;
        this.show(this.#shown, this.#look);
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
    return { ...request, patch: { ...patch, slicing: request.patch.slicing, plane: request.patch.plane } };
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
    const { place, values, moreBands, index, memberships } = content;
    const chip = (number, text) => el("span", {}, swatch(cssColor(this.#look.colors, number)), text);
    const pair = ([name, value]) => el("span", {}, el("i", {}, name), ` ${value}`);
    const { noun, legend, classes } = this.#shown.content;
    const name = (legend && classes[index]?.name) || `${noun} ${index}`;
    const outside = noun === "Object" ? "No object" : "Left out";
    const shares = memberships.map(([number, share]) => chip(number, `${number}: ${percent(share)}`));
    this.readout.replaceChildren(
      el("p", {}, el("b", {}, index === null ? outside : chip(index, name)), place.map(pair)),
      el("p", {}, values.map(pair), moreBands > 0 && el("i", {}, `and ${moreBands} more`)),
      el("p", { hidden: !shares.length }, shares),
    );
    this.readout.hidden = false;
    this.#moveAside();
  }

  /** Put the readout at the picture's bottom, or else at its top, or else under it. */
  #moveAside() {
    const { readout, stage } = this;
    const [x, y] = stage.camera.spotOf(this.#pixel.map((place) => place + 0.5)).map((place) => place / devicePixelRatio);
    for (const side of ["bottom", "top", "under"]) {
      readout.dataset.side = side;
      const { offsetLeft: left, offsetTop: top, offsetWidth: width, offsetHeight: height } = readout;
      if (x > left + width + CLEARANCE || y < top - CLEARANCE || y > top + height + CLEARANCE) return;
    }
  }
}
