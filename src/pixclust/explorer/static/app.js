// The explorer. `send(request, bytes)` reaches session.py, and gives `{content, buffers}`.
//
// What the user has chosen makes one request, in `#update`. All that is shown of a result follows from `#shown`,
// in `#render`, and `#shown` is only ever a result of the image, the slicing and the view that are on the screen.

import { Brush } from "./brush.js";
import { figures } from "./charts.js";
import { Code } from "./code.js";
import { Controls } from "./controls.js";
import { button, el, fileSize, menu, switcher } from "./dom.js";
import { Files, download } from "./files.js";
import { latest } from "./latest.js";
import { Legend } from "./legend.js";
import { colorsOf, distinctColor } from "./painting.js";
import { Planes } from "./planes.js";
import { Timeline } from "./timeline.js";
import { Viewer } from "./viewer.js";

/** A file's size takes long to learn, so it is asked once the settings have rested for this many milliseconds. */
const REST = 200;

const VIEW_NAMES = { segment: "Classes", regions: "Regions", binarize: "Binarize", quantize: "Quantize" };
const STYLES = { own: "Own colors", distinct: "Distinct colors", tint: "Tint", outlines: "Outlines" };

/** The styles that can be saved as a picture, with the library's names for them. */
const RENDERED = { own: "mean", outlines: "outline" };

/** Stands for the reply until two classes have been painted. */
const TOO_FEW_EXAMPLES = { content: { remark: "Paint a stroke or two on each class." }, buffers: [] };

class App {
  #image = null;
  /** For each view: its settings, how it is drawn, and whether it is saved as that picture. */
  #views = Object.fromEntries(
    Object.keys(VIEW_NAMES).map((view) => [view, { wanted: {}, style: "own", asPicture: view === "regions" }]),
  );
  #form = null;
  /** The names that were given to the classes of each fit, by `#fitKey`. */
  #names = new Map();
  /** The settings that leave the classes their numbers. */
  #keepClasses = [];
  /** The newest request, and the result on the screen. */
  #asked = null;
  #shown = null;
  /** Those who wait until the newest request is answered. */
  #waiting = [];
  /** The request that was the newest when the alert was raised. A later one that succeeds ends the alert. */
  #alerted = null;
  #sizeTimer = null;
  #opening = Promise.resolve();

  constructor(send, onopen) {
    const failure = (error) => ({ content: { error: error.message }, buffers: [] });
    this.ask = (request, load) => Promise.resolve(load?.()).then((bytes) => send(request, bytes)).catch(failure);
    this.onopen = onopen;
    this.askResult = latest(this.ask, (...answer) => this.#receive(...answer));
    this.askSize = latest(this.ask, (request, { content }) => {
      if (request.settings === this.#shown?.request.settings && content.bytes) this.size.textContent = fileSize(content.bytes);
    });
    this.files = new Files({ onopen: (...file) => this.#open(...file), onrefuse: (message) => this.#report(message) });
    this.brush = new Brush({
      onchange: () => this.#refit(),
      ondraw: () => this.viewer.stage.draw(),
      ontoggle: (isOn) => {
        this.#chosen.style = isOn ? "tint" : "own";
        this.#refit();
      },
    });
    this.viewer = new Viewer(this.ask, this.brush);
    this.planes = new Planes({ onslicing: () => this.#slice(), onplane: () => this.#setPlane() });
    this.timeline = new Timeline({
      onchange: (iteration) => this.#update(iteration),
      onrestart: () => this.#form.set(this.#form.randomStart),
    });
    this.legend = new Legend({ onchoose: () => this.#paint(), onname: (...naming) => this.#name(...naming) });
    this.code = new Code(() => this.#act("examples"));
    this.view = switcher("View", VIEW_NAMES, () => this.#turn());
    this.node = el("div", { class: "pixclust empty" }, this.#layout());
    this.files.watch(this.node);
    this.ask({ kind: "describe" }).then(({ content }) => this.#start(content));
  }

  get #chosen() {
    return this.#views[this.view.value];
  }

  #layout() {
    const { stage } = this.viewer;
    const pick = () => this.files.picker.click();
    this.style = menu("Colors", Object.entries(STYLES), () => this.#restyle({ style: this.style.value }));
    this.saved = menu("Save as", [["labels", "Labels"], ["picture", "Picture"]], () => {
      const asPicture = this.saved.value === "picture";
      const isSavable = this.#shown.content.styles.includes(RENDERED[this.#chosen.style]);
      this.#restyle(asPicture && !isSavable ? { asPicture, style: "own" } : { asPicture });
    });
    [this.name, this.headline, this.size] = ["name", "headline", "size"].map((name) => el("b", { class: name }));
    [this.facts, this.remark, this.problem] = ["facts", "remark", ""].map((name) => el("span", { class: name }));
    const dismiss = button("×", () => this.#report(null), { "aria-label": "Dismiss" });
    this.alert = el("div", { class: "alert", role: "alert", hidden: true }, this.problem, dismiss);
    this.download = button("Download", () => this.#act("download"), { class: "primary", disabled: true });
    this.settings = el("aside", { class: "form", "aria-label": "Settings" }, this.files.node, el("div"));
    this.charts = el("aside", { class: "charts", "aria-label": "Charts", hidden: true });
    const brand = el("h1", {}, el("span", { class: "logo" }), "pixclust");
    const actions = el("div", { class: "actions" }, this.files.picker, button("Open…", pick), this.saved, this.download);
    const picture = el(
      "section",
      { class: "picture", "aria-label": "Result" },
      el("div", { class: "toolbar" }, stage.mode.node, this.style, this.brush.toggle, stage.zoomNode),
      this.planes.node,
      this.brush.node,
      stage.node,
      el("p", { class: "caption", role: "status" }, this.headline, this.size, this.remark),
      this.legend.list,
      this.legend.naming,
      this.timeline.node,
    );
    const welcome = button("Drop an image here, or choose one", pick, { class: "welcome" });
    return el(
      "div",
      { class: "layout" },
      el("header", {}, brand, this.view.node, el("p", { class: "file" }, this.name, this.facts), actions),
      this.alert,
      el("main", {}, welcome, this.settings, picture, this.charts),
      this.code.node,
    );
  }

  #start(content) {
    this.#render(null);
    if (content.error) return this.#report(content.error);
    this.files.limit = content.upload;
    this.#keepClasses = content.keepClasses;
    this.view.value = content.view;
    Object.assign(this.#chosen, { wanted: content.settings }, content.strokes.length && { style: "tint" });
    this.#names.set(this.#fitKey(content.view, content.settings), content.names);
    this.brush.load(content.strokes);
    if (content.image) this.#take(content);
  }

  /** One at a time, so that the last file given is the one that stays. */
  #open(request, load) {
    this.#opening = this.#opening.then(async () => {
      this.node.classList.add("opening");
      const { content } = await this.ask(request, load);
      this.node.classList.remove("opening");
      if (content.error) return this.#report(content.error);
      this.#names.clear();
      // Other bands of the same pixels keep their examples.
      if (!request.bands) this.brush.load([]);
      if (!request.bands && this.#views.segment.style === "tint") this.#views.segment.style = "own";
      this.#take(content);
    });
  }

  #take({ image, notes }) {
    this.#image = image;
    this.node.classList.remove("empty");
    this.name.textContent = this.name.title = image.name;
    this.facts.textContent = image.detail;
    this.files.show(image);
    this.planes.open(image.slicings);
    this.viewer.open(image.key, this.planes.slicing, this.planes.where);
    this.onopen?.(image);
    this.#turn();
    this.#report(notes.join(" "), true);
  }

  #turn() {
    if (!this.#image) return;
    this.#form = new Controls(this.#image.forms[this.view.value], this.#chosen.wanted, () => this.#refit());
    this.settings.lastChild.replaceWith(this.#form.node);
    this.brush.offer(this.view.value === "segment");
    this.#render(null);
    this.#refit();
  }

  #slice() {
    this.viewer.open(this.#image.key, this.planes.slicing, this.planes.where);
    this.#render(null);
    this.#update(this.#asked.iteration);
  }

  #setPlane() {
    this.viewer.setPlane(this.planes.where);
    this.#update(this.#asked.iteration);
  }

  #restyle(changes) {
    Object.assign(this.#chosen, changes);
    this.#update(this.#asked.iteration);
  }

  #fitKey(view, settings) {
    return JSON.stringify([view, Object.entries(settings).filter(([name]) => !this.#keepClasses.includes(name))]);
  }

  #name(rows, name) {
    const { view, settings, names, strokes } = this.#shown.request;
    if (strokes.length) return this.brush.rename(rows.map((row) => row.name), name);
    const renamed = [...names];
    for (const member of rows.flatMap((row) => row.members)) renamed[member] = name;
    this.#names.set(this.#fitKey(view, settings), renamed);
    this.legend.chosen.clear();
    this.#update(this.#asked.iteration);
  }

  #refit() {
    this.legend.chosen.clear();
    this.timeline.reset();
    this.#update(null);
  }

  #update(iteration) {
    const [view, strokes, { style, asPicture }] = [this.view.value, this.brush.examples(), this.#chosen];
    const settings = this.#form.settings(this.brush.isOn);
    const names = (!strokes.length && this.#names.get(this.#fitKey(view, settings))) || [];
    const saving = { style: (asPicture && RENDERED[style]) || null };
    const patch = this.viewer.overview;
    this.#asked = { kind: "result", image: this.#image.key, view, settings, strokes, names, iteration, patch, ...saving };
    clearTimeout(this.#sizeTimer);
    this.style.value = style;
    this.viewer.stage.draw();
    this.node.ariaBusy = true;
    if (this.brush.isOn && !strokes.length) this.#receive(this.#asked, TOO_FEW_EXAMPLES);
    else this.askResult(this.#asked);
  }

  #receive(request, { content, buffers }) {
    const isNewest = request === this.#asked;
    const shown = buffers.length ? { request, content, buffer: buffers[0], table: buffers[1] } : null;
    // An older result is shown while a slider moves, but only in place of one of its own kind.
    const kindOf = ({ image, view, patch, strokes }) => [image, view, patch.slicing, strokes.length > 0].join();
    if (!isNewest && !(shown && this.node.ariaBusy === "true" && kindOf(request) === kindOf(this.#asked))) return;
    if (content.error) this.#report(content.error);
    else if (isNewest && request !== this.#alerted) this.#report(null);
    if (isNewest && shown) this.#form.follow(content.classes);
    this.#render(shown, content);
    if (!isNewest) return;
    this.node.ariaBusy = false;
    for (const resume of this.#waiting.splice(0)) resume();
    if (shown && request.view === "quantize") {
      this.#sizeTimer = setTimeout(() => this.askSize({ ...request, kind: "size" }), REST);
    }
  }

  #render(shown, content = {}) {
    this.#shown = shown;
    const request = shown?.request;
    this.headline.textContent = content.headline ?? "";
    this.remark.textContent = content.remark ?? "";
    this.size.textContent = "";
    // While painting, the picture keeps its width.
    this.charts.hidden = !content.charts && !this.brush.isOn;
    this.charts.replaceChildren();
    this.download.disabled = !shown;
    this.saved.hidden = !content.styles?.length;
    this.saved.value = content.styles?.includes(request.style) ? "picture" : "labels";
    this.timeline.show(content.charts?.objective, request?.iteration, request === this.#asked, this.#form?.randomStart);
    this.code.show(content);
    this.#paint();
  }

  #paint() {
    if (!this.#shown) {
      this.legend.show([]);
      return this.viewer.show(null);
    }
    const { request, content, table } = this.#shown;
    const { style } = this.#chosen;
    const isPainted = request.strokes.length > 0 && content.legend === "classes";
    const distinct = isPainted ? (index) => this.brush.colorOf(content.classes[index].name) : distinctColor;
    const colors = colorsOf(table, style in RENDERED ? null : distinct);
    const rows = { classes: content.classes, colors: Array(colors.length / 4).fill({}) }[content.legend] ?? [];
    this.legend.show(rows, colors, request.view === "segment" && rows.length > 0 && (isPainted ? "required" : "free"));
    const look = { colors, style, isolated: this.legend.chosen };
    if (content.charts) this.charts.replaceChildren(...figures(content.charts, look, request.iteration));
    this.viewer.show(this.#shown, look);
  }

  /**
   * Ask something of the result for the image and the controls as they are now, once that is there.
   * A file in the reply is downloaded. False if it fails.
   */
  async #act(kind) {
    this.timeline.pause();
    await this.#opening;
    if (this.node.ariaBusy === "true") await new Promise((resume) => this.#waiting.push(resume));
    if (!this.#shown) return false;
    this.node.classList.add("saving");
    const { content, buffers } = await this.ask({ ...this.#shown.request, kind });
    this.node.classList.remove("saving");
    this.#report(content.error ?? content.notes?.join(" "), !content.error);
    if (buffers.length) download(content.name, buffers);
    return !content.error;
  }

  /** Show an error or a note, or neither. That moves the picture, so it waits for the end of a stroke. */
  async #report(message, isNote = false) {
    this.#alerted = this.#asked;
    await this.viewer.stage.released;
    this.alert.classList.toggle("note", isNote);
    this.problem.textContent = message ?? "";
    this.alert.hidden = !message;
  }
}

/** Add an explorer to `parent`. `onopen(image)` hears of each image that it shows. */
export function mount(parent, send, onopen) {
  parent.append(new App(send, onopen).node);
}
