// Layers on the stage's canvas. All lengths here are the canvas's own pixels.

export class Drawing {
  /** Start afresh, with the image's corner at `corner`, and `scale` pixels for each of its own. */
  constructor(canvas, image, corner, scale) {
    Object.assign(this, { canvas, image, corner, scale });
    this.context = canvas.getContext("2d");
    this.context.clearRect(0, 0, canvas.width, canvas.height);
  }

  /** The original and the result. To "compare", they meet at the `share` of the width. */
  layers(layers, mode, share, isOverlay) {
    const { context } = this;
    const { width, height } = this.canvas;
    const split = { original: width, result: 0, compare: Math.round(width * share) }[mode];
    for (const level of [0, 1]) {
      const [original, result] = [layers.original[level], layers.result[level]];
      // A finer layer replaces what is under it, which would otherwise show where it is clear.
      if (level && !(original && (result || mode === "original"))) continue;
      if (level) context.clearRect(...this.#boxOf(original.patch));
      this.#layer(original, 0, isOverlay ? width : split);
      this.#layer(result, split, width);
    }
    context.fillStyle = "white";
    if (mode === "compare") context.fillRect(split - devicePixelRatio, 0, 2 * devicePixelRatio, height);
  }

  /** A mark around a pixel, which shows on any color. */
  cursor(pixel) {
    const [x, y] = pixel.map((place, axis) => this.corner[axis] + (place + 0.5) * this.scale);
    const side = Math.max(this.scale, 8 * devicePixelRatio) + 4;
    for (const [strokeStyle, lineWidth] of [["black", 4], ["white", 2]]) {
      Object.assign(this.context, { strokeStyle, lineWidth }).strokeRect(x - side / 2, y - side / 2, side, side);
    }
  }

  /** Never under two pixels across, or an image of a few rows would round to nothing. */
  #boxOf({ x = 0, y = 0, width, height }, step = 1) {
    const covered = (length) => Math.max(2, Math.ceil(length / step) * step * this.scale);
    return [this.corner[0] + x * this.scale, this.corner[1] + y * this.scale, covered(width), covered(height)];
  }

  #layer(layer, from, to) {
    if (!layer || from >= to) return;
    const { context } = this;
    context.save();
    for (const box of [[from, 0, to - from, this.canvas.height], this.#boxOf(this.image).map(Math.round)]) {
      context.beginPath();
      context.rect(...box);
      context.clip();
    }
    context.imageSmoothingEnabled = this.scale * layer.patch.step < 2;
    context.drawImage(layer.canvas, ...this.#boxOf(layer.patch, layer.patch.step));
    context.restore();
  }
}
