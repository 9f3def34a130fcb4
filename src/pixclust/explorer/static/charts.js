// The histogram, the scatter and the objective. Their numbers come from charts.py, already placed.

import { el, svg } from "./dom.js";
import { cssColor, isDark } from "./painting.js";

/** The units of a chart's drawing, which is then scaled to fit. */
const WIDTH = 300;
const MOST_NUMBERED = 24;

/** A few round values within a span, each with its place from 0 to 1. */
function ticks([from, to]) {
  const [low, high] = [Math.min(from, to), Math.max(from, to)];
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = power * ([1, 2, 5].find((size) => (high - low) / (size * power) <= 6) ?? 10);
  const first = Math.ceil(low / step);
  const values = Array.from({ length: 7 }, (_, place) => (first + place) * step).filter((value) => value <= high);
  return values.map((value) => [Number(value.toPrecision(10)), (value - from) / (to - from)]);
}

/** A titled plot with ticks along its lower edge and, if it has two axes, its left one. */
function frame(title, note, height, axes, marks, backdrop) {
  const labels = axes.flatMap(({ span }, axis) =>
    ticks(span)
      .filter(([, place]) => !axis || (place > 0.04 && place < 0.96))
      .map(([value, place]) => el("span", { class: `tick ${"xy"[axis]}`, style: { "--at": place } }, value)),
  );
  const drawing = svg("svg", { viewBox: `0 0 ${WIDTH} ${height}`, role: "img", "aria-label": `${title}: ${note}` }, marks);
  const caption = el("figcaption", {}, el("b", {}, title), el("span", {}, note));
  return el("figure", { class: title.toLowerCase() }, caption, el("div", { class: "plot" }, backdrop, drawing, labels));
}

const points = (spots) => spots.map(([x, y]) => `${x.toFixed(1)},${y.toFixed(1)}`).join(" ");

const faded = (look, index) => (!look.isolated.size || look.isolated.has(index) ? 1 : 0.12);

/** A line that shows on any color. */
function edged(spots, color, opacity = 1) {
  const line = (attributes) => svg("polyline", { points: points(spots), ...attributes });
  return svg("g", { opacity }, line({ class: "halo" }), line({ class: "line", style: color ? { stroke: color } : {} }));
}

function histogram({ scale, histogram: { axes, tops, curves, thresholds } }, look) {
  const height = 130;
  const y = (value) => height * (1 - value / scale);
  const stairs = (row) => row.flatMap((value, bin) => [0, 1].map((edge) => [((bin + edge) * WIDTH) / row.length, y(value)]));
  const floor = tops[0].map(() => 0);
  const stacks = tops.map((row, index) => {
    const outline = [...stairs(row), ...stairs(tops[index - 1] ?? floor).reverse()];
    return svg("polygon", { points: points(outline), fill: cssColor(look.colors, index), opacity: faded(look, index) });
  });
  const skyline = svg("polyline", { class: "skyline", points: points(stairs(tops.at(-1))) });
  const bells = curves.map((row, index) => {
    const spots = row.map((value, place) => [(place * WIDTH) / (row.length - 1), y(value)]);
    return edged(spots.filter(([, top]) => top < height - 0.3), null, faded(look, index));
  });
  const cuts = thresholds.map((place) => svg("path", { class: "cut", d: `M${(place * WIDTH) / scale} 0v${height}` }));
  return frame("Histogram", axes[0].label, height, axes, [...stacks, skyline, ...bells, ...cuts]);
}

function scatter({ scale, scatter: { axes, dots, classes, centers, trails, rings } }, look) {
  const height = 250;
  const place = ([x, y]) => [(x * WIDTH) / scale, height * (1 - y / scale)];
  // Thousands of shapes would take longer to draw than the fit takes.
  const picture = new ImageData(WIDTH, height);
  const [pixels, table] = [picture.data, look.colors].map(({ buffer }) => new Uint32Array(buffer));
  dots.forEach((dot, number) => {
    const [x, y] = place(dot).map(Math.round);
    if (x < 1 || y < 1 || x >= WIDTH || y >= height || faded(look, classes[number]) < 1) return;
    for (const end of [y * WIDTH + x, (y - 1) * WIDTH + x]) pixels.fill(table[classes[number]], end - 1, end + 1);
  });
  const canvas = el("canvas", { width: WIDTH, height });
  canvas.getContext("2d").putImageData(picture, 0, 0);
  const isNumbered = centers.length <= MOST_NUMBERED;
  const discs = centers.map(place).map(([x, y], index) =>
    svg(
      "g",
      { transform: `translate(${x} ${y})`, opacity: Math.max(0.35, faded(look, index)) },
      svg("circle", { class: "rim", r: isNumbered ? 9 : 4.5 }),
      svg("circle", { class: "center", r: isNumbered ? 7.5 : 3, fill: cssColor(look.colors, index) }),
      isNumbered && svg("text", { fill: isDark(look.colors, index) ? "white" : "black" }, index),
    ),
  );
  const lines = [trails, rings].flatMap((each) => each.map((spots, index) => edged(spots.map(place), null, faded(look, index))));
  return frame("Scatter", `${axes[1].label} against ${axes[0].label}`, height, axes, [...lines, ...discs], canvas);
}

function objective({ objective: { name, values } }, iteration) {
  const [height, margin] = [64, 8];
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const spots = values.map((value, step) => [
    margin + (step * (WIDTH - 2 * margin)) / (values.length - 1),
    height - margin - ((value - low) / (high - low || 1)) * (height - 2 * margin),
  ]);
  const now = iteration ?? values.length - 1;
  const line = svg("polyline", { class: "progress", points: points(spots) });
  const dot = svg("circle", { class: "now", cx: spots[now][0], cy: spots[now][1], r: 4 });
  return frame("Objective", `${name} ${values[now].toPrecision(4)}`, height, [], [line, dot]);
}

/** The figures for a result's charts. */
export function figures(charts, look, iteration) {
  const drawn = [scatter(charts, look), histogram(charts, look)];
  return charts.objective.values.length > 1 ? [...drawn, objective(charts, iteration)] : drawn;
}
