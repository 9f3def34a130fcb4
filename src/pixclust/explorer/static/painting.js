// From indices and a color table to pixels.

const pack = (red, green, blue, alpha) => new Uint32Array(Uint8Array.of(red, green, blue, alpha).buffer)[0];

/** What covers the original outside an isolated class, for a dark class and for a light one. */
const PALE_VEIL = pack(244, 244, 246, 224);
const DARK_VEIL = pack(16, 18, 22, 216);
const OUTLINE = pack(0, 255, 240, 255);

function sizeOf({ width, height, step }) {
  return [Math.ceil(width / step), Math.ceil(height / step)];
}

/** The colors of one result: its own RGBA `table`, or else hues that are easy to tell apart. */
export function colorsOf(table, isDistinct) {
  const own = new Uint8Array(table);
  if (!isDistinct) return own;
  return own.map((_, place) => {
    const [index, channel] = [place >> 2, place & 3];
    const wave = Math.cos(2 * Math.PI * (0.6 + 0.381966 * index - channel / 3));
    return channel === 3 ? 255 : 125 + 22 * (index % 3) + 85 * wave;
  });
}

export function cssColor(colors, index) {
  const [red, green, blue, alpha] = colors.subarray(4 * index, 4 * index + 4);
  return `rgb(${red} ${green} ${blue} / ${alpha / 255})`;
}

export function isDark(colors, index) {
  const [red, green, blue] = colors.subarray(4 * index);
  return 0.3 * red + 0.59 * green + 0.11 * blue < 130;
}

/** A patch as pixels on a canvas. A layer is used again and again: new ones keep the garbage collector busy. */
export class Layer {
  patch = null;
  canvas = new OffscreenCanvas(1, 1);
  #pixels = new ImageData(1, 1);

  /** Take a patch of RGBA bytes. */
  copy(patch, rgba) {
    return this.#fill(patch, (pixels) => pixels.set(new Uint32Array(rgba)));
  }

  /** Take a patch of indices. Outlines, and an isolated class, are meant to lie over the original. */
  paint({ patch, buffer }, look) {
    return this.#fill(patch, (pixels) => paint(pixels, sizeOf(patch), buffer, look));
  }

  #fill(patch, write) {
    const [width, height] = sizeOf(patch);
    if (this.canvas.width !== width || this.canvas.height !== height) {
      Object.assign(this.canvas, { width, height });
      this.#pixels = new ImageData(width, height);
    }
    write(new Uint32Array(this.#pixels.data.buffer));
    this.canvas.getContext("2d").putImageData(this.#pixels, 0, 0);
    this.patch = patch;
    return this;
  }
}

function paint(pixels, [width, height], buffer, { colors, isolated, outlines }) {
  const types = { 1: Uint8Array, 2: Uint16Array, 4: Uint32Array };
  const indices = new types[buffer.byteLength / (width * height)](buffer);
  const table = new Uint32Array(colors.slice().buffer);
  if (outlines) table.fill(0);
  if (isolated !== null) {
    const kept = table[isolated];
    table.fill(isDark(colors, isolated) ? PALE_VEIL : DARK_VEIL)[isolated] = kept;
  }
  const count = table.length;
  for (let place = 0; place < pixels.length; place++) {
    const index = indices[place];
    pixels[place] = index < count ? table[index] : 0;
  }
  for (let place = 0; outlines && place < pixels.length; place++) {
    const index = indices[place];
    const right = (place + 1) % width ? indices[place + 1] : index;
    const below = place + width < indices.length ? indices[place + width] : index;
    const isWanted = isolated === null || index === isolated || right === isolated || below === isolated;
    if (isWanted && (right !== index || below !== index)) pixels[place] = OUTLINE;
  }
}
