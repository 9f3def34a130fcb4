// From indices and a color table to pixels.

const pack = (red, green, blue, alpha) => new Uint32Array(Uint8Array.of(red, green, blue, alpha).buffer)[0];

/** What covers the original outside an isolated class, for a dark class and for a light one. */
const PALE_VEIL = pack(244, 244, 246, 224);
const DARK_VEIL = pack(16, 18, 22, 216);

/** As the library draws outlines. */
const OUTLINE = pack(255, 230, 0, 255);

/** The opacity of a tint, out of 255: the original stays clear enough to paint on. */
const TINT = 110;

function sizeOf({ width, height, step }) {
  return [Math.ceil(width / step), Math.ceil(height / step)];
}

/** An RGBA color that is easy to tell from those of the indices around it. */
export function distinctColor(index) {
  const wave = (channel) => Math.cos(2 * Math.PI * (0.6 + 0.381966 * index - channel / 3));
  return Uint8Array.of(...[0, 1, 2].map((channel) => 125 + 22 * (index % 3) + 85 * wave(channel)), 255);
}

/** The colors of one result: its own RGBA `table`, unless there is a `colorOf(index)`. */
export function colorsOf(table, colorOf) {
  const colors = new Uint8Array(table.slice(0));
  for (let index = 0; colorOf && 4 * index < colors.length; index++) colors.set(colorOf(index), 4 * index);
  return colors;
}

export function cssColor(colors, index) {
  const [red, green, blue, alpha] = colors.subarray(4 * index, 4 * index + 4);
  const channels = alpha < 255 ? [red, green, blue, alpha] : [red, green, blue];
  return `#${channels.map((level) => level.toString(16).padStart(2, "0")).join("")}`;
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

  /** Take a patch of indices. Outlines, a tint and isolated classes are meant to lie over the original. */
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

function paint(pixels, [width, height], buffer, { colors, isolated, style }) {
  const types = { 1: Uint8Array, 2: Uint16Array, 4: Uint32Array };
  const indices = new types[buffer.byteLength / (width * height)](buffer);
  const opacity = { outlines: 0, tint: TINT }[style];
  const table = new Uint32Array(colors.map((level, place) => (place % 4 === 3 ? (opacity ?? level) : level)).buffer);
  if (isolated.size) {
    const veil = isDark(colors, [...isolated][0]) ? PALE_VEIL : DARK_VEIL;
    table.forEach((_, index) => isolated.has(index) || (table[index] = veil));
  }
  const count = table.length;
  for (let place = 0; place < pixels.length; place++) {
    const index = indices[place];
    pixels[place] = index < count ? table[index] : 0;
  }
  for (let place = 0; style === "outlines" && place < pixels.length; place++) {
    const index = indices[place];
    const right = (place + 1) % width ? indices[place + 1] : index;
    const below = place + width < indices.length ? indices[place + width] : index;
    if (right === index && below === index) continue;
    if (!isolated.size || isolated.has(index) || isolated.has(right) || isolated.has(below)) pixels[place] = OUTLINE;
  }
}
