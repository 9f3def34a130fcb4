// Which part of a plane is in view, and how large. A spot is a place on the canvas, in the screen's own pixels.

import { clamp } from "./dom.js";

/** The longest side, in pixels, of the patch that shows the whole plane. */
const OVERVIEW_SIDE = 1280;
const LARGEST_SCALE = 64;

/** How many times smaller than its fit, or than 100%, the plane can be made. */
const MOST_SHRINKING = 4;

export class Camera {
  viewport = [1, 1];
  /** The plane's width and height, and those of one of its pixels, of which the smaller is 1. */
  lengths = [1, 1];
  stretch = [1, 1];
  /** The scale, or null to fit the plane to the viewport. */
  #chosen = null;
  #center = [0, 0];

  open({ width, height, stretch }) {
    Object.assign(this, { lengths: [width, height], stretch });
    this.#chosen = null;
  }

  get isFitted() {
    return this.#chosen === null;
  }

  /** The screen's pixels for the shorter side of one of the image's. */
  get scale() {
    return this.#chosen ?? this.#fit;
  }

  get scales() {
    return this.stretch.map((side) => side * this.scale);
  }

  /** The pixel in the middle of the viewport. The plane is never moved further than to its edges. */
  get center() {
    return this.lengths.map((length, axis) => {
      const reach = Math.min(length, this.viewport[axis] / this.scales[axis]) / 2;
      return clamp(this.#center[axis], reach, length - reach);
    });
  }

  /** The spot of the plane's corner. It is whole, or 100% would be blurred. */
  get corner() {
    return this.center.map((place, axis) => Math.round(this.viewport[axis] / 2 - place * this.scales[axis]));
  }

  pixelAt(spot) {
    return this.corner.map((corner, axis) => (spot[axis] - corner) / this.scales[axis]);
  }

  spotOf(pixel) {
    return this.corner.map((corner, axis) => corner + pixel[axis] * this.scales[axis]);
  }

  /** Zoom to a scale, or to the fit for null. The pixel `about` stays where it is. */
  zoomTo(scale, about = this.center) {
    const [before, center] = [this.scale, this.center];
    this.#chosen = scale;
    this.#center = about.map((fixed, axis) => fixed + ((center[axis] - fixed) * before) / this.scale);
  }

  /** A step that would pass 100% or the fit ends there. */
  zoomBy(factor, about) {
    const [from, fit] = [this.scale, this.#fit];
    let to = clamp(from * factor, Math.min(fit, 1) / MOST_SHRINKING, Math.max(fit, LARGEST_SCALE));
    for (const stop of [1, fit]) if ((stop - from) * (stop - to) < 0) to = stop;
    this.zoomTo(to === fit ? null : to, about);
  }

  /** Move the plane along with a pointer that went from one spot to another. */
  pan(from, to) {
    this.#center = this.center.map((place, axis) => place + (from[axis] - to[axis]) / this.scales[axis]);
  }

  /** Pan just enough to have a pixel well within view. */
  reveal(pixel) {
    this.#center = this.center.map((place, axis) => {
      const reach = (0.4 * this.viewport[axis]) / this.scales[axis];
      return clamp(place, pixel[axis] - reach, pixel[axis] + reach);
    });
  }

  /** The patch that covers the plane. */
  overview() {
    const [width, height] = this.lengths;
    return { x: 0, y: 0, width, height, step: Math.ceil(Math.max(width, height) / OVERVIEW_SIDE) };
  }

  /** The patch that is in view, if the screen can show more of it than the overview holds. */
  detail() {
    const step = Math.max(1, Math.round(1 / Math.max(...this.scales)));
    if (step >= this.overview().step) return null;
    const [first, last] = [this.pixelAt([0, 0]), this.pixelAt(this.viewport)];
    const [[x, width], [y, height]] = this.lengths.map((length, axis) => {
      const start = step * Math.floor(Math.max(0, first[axis]) / step);
      return [start, Math.min(length, Math.ceil(last[axis])) - start];
    });
    return { x, y, width, height, step };
  }

  get #fit() {
    return Math.min(...this.viewport.map((room, axis) => room / (this.lengths[axis] * this.stretch[axis])));
  }
}
