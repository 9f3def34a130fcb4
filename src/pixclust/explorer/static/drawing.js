// Layers, strokes and marks on the stage's canvas. All lengths here are the canvas's own pixels.

/** The strokes are gathered here first, so that the eraser takes away nothing else. */
const sheet = new OffscreenCanvas(1, 1);

export class Drawing {
  /** Start afresh. */
  constructor(canvas, camera) {
    Object.assign(this, { canvas, camera });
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

  /** Strokes of `{color, radius, points}`, in the image's pixels. One without a color erases. */
  strokes(strokes) {
    if (!strokes.length) return;
    const { context, camera } = this;
    const pen = Object.assign(sheet, { width: this.canvas.width, height: this.canvas.height }).getContext("2d");
    const [[left, top], [across, down]] = [camera.corner, camera.scales];
    pen.lineCap = pen.lineJoin = "round";
    for (const { color, radius, points } of strokes) {
      pen.globalCompositeOperation = color ? "source-over" : "destination-out";
      Object.assign(pen, { strokeStyle: color ?? "black", lineWidth: 2 * radius * camera.scale });
      pen.beginPath();
      // Some browsers draw nothing for a line without length, so it starts a little aside.
      pen.moveTo(left + points[0][0] * across - 0.1, top + points[0][1] * down);
      for (const [x, y] of points) pen.lineTo(left + x * across, top + y * down);
      pen.stroke();
    }
    this.#clipped(0, this.canvas.width, () => {
      Object.assign(context, { shadowColor: "black", shadowBlur: 3 * devicePixelRatio }).drawImage(sheet, 0, 0);
    });
  }

  /** A mark around a pixel. */
  cursor(pixel) {
    const [x, y] = this.camera.spotOf(pixel.map((place) => place + 0.5));
    const [width, height] = this.camera.scales.map((scale) => Math.max(scale, 8 * devicePixelRatio) + 4);
    this.#mark((path) => path.rect(x - width / 2, y - height / 2, width, height));
  }

  /** The outline of the brush. */
  ring([x, y], radius) {
    this.#mark((path) => path.arc(x, y, radius, 0, 2 * Math.PI));
  }

  /** A line that shows on any color. */
  #mark(trace) {
    const path = new Path2D();
    trace(path);
    for (const [strokeStyle, lineWidth] of [["black", 4], ["white", 2]]) {
      Object.assign(this.context, { strokeStyle, lineWidth }).stroke(path);
    }
  }

  /** Never under two pixels across, or an image of a few rows would round to nothing. */
  #boxOf({ x, y, width, height }, step = 1) {
    const covered = (length, axis) => Math.max(2, Math.ceil(length / step) * step * this.camera.scales[axis]);
    return [...this.camera.spotOf([x, y]), ...[width, height].map(covered)];
  }

  #layer(layer, from, to) {
    if (!layer || from >= to) return;
    const { context } = this;
    const magnified = this.camera.scale * layer.patch.step;
    this.#clipped(from, to, () => {
      context.imageSmoothingEnabled = magnified < 2 && magnified !== 1;
      context.drawImage(layer.canvas, ...this.#boxOf(layer.patch, layer.patch.step));
    });
  }

  /** Draw only on the image, and only between two columns. */
  #clipped(from, to, draw) {
    const { context } = this;
    context.save();
    for (const box of [[from, 0, to - from, this.canvas.height], this.#boxOf(this.camera.overview()).map(Math.round)]) {
      context.beginPath();
      context.rect(...box);
      context.clip();
    }
    draw();
    context.restore();
  }
}
