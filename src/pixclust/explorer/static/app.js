// The explorer. `send(request, file)` reaches session.py, and gives `{content, buffers}`.

import { figures } from "./charts.js";
import { Controls } from "./controls.js";
import { button, el, switcher } from "./dom.js";
import { latest } from "./latest.js";
import { colorsOf } from "./painting.js";
import { Code, Legend } from "./panels.js";
import { Timeline } from "./timeline.js";
import { Viewer } from "./viewer.js";

/** A file's size takes long to learn, so it is asked once the settings have rested for this many milliseconds. */
const REST = 200;

const VIEW_NAMES = { segment: "Classes", regions: "Regions", binarize: "Binarize", quantize: "Quantize" };

function fileSize(bytes) {
  const [size, unit] = bytes < 1e6 ? [bytes / 1e3, "kB"] : [bytes / 1e6, "MB"];
  return bytes < 1e3 ? `${bytes} bytes` : `${size.toFixed(size < 100 ? 1 : 0)} ${unit}`;
}

class App {
  #image = null;
  #upload = null;
  #forms = {};
  #iteration = null;
  #isolated = null;
  /** The result on the screen. Downloads and code are of this, whatever the controls say by now. */
  #shown = null;
  #sizeTimer = null;
  #opening = Promise.resolve();
  #hasFailed = false;

  constructor(send, onopen) {
    this.ask = (request, file) => send(request, file).catch((error) => ({ content: { error: error.message }, buffers: [] }));
    this.onopen = onopen;
    this.askResult = latest(this.ask, (...answer) => this.#show(...answer));
    this.askSize = latest(this.ask, (request, { content }) => {
      if (request.settings === this.#shown?.request.settings && content.bytes) this.size.textContent = fileSize(content.bytes);
    });
    this.viewer = new Viewer(this.ask);
    this.timeline = new Timeline((iteration) => this.#update(iteration));
    this.code = new Code();
    this.legend = new Legend((index) => {
      this.#isolated = index === this.#isolated ? null : index;
      this.#paint();
    });
    this.view = switcher("View", VIEW_NAMES, () => this.#turn());
    this.node = el("div", { class: "pixclust empty", ...this.#dropping() }, this.#layout());
    this.ask({ kind: "describe" }).then(({ content }) => this.#start(content));
  }

  #layout() {
    const { stage } = this.viewer;
    const picker = el("input", { type: "file", hidden: true });
    picker.addEventListener("change", () => {
      this.#open([...picker.files]);
      picker.value = "";
    });
    const styles = { own: "Own colors", distinct: "Distinct colors", outlines: "Outlines" };
    const options = Object.entries(styles).map(([value, text]) => el("option", { value }, text));
    this.style = el("select", { "aria-label": "Colors", onchange: () => this.#paint() }, options);
    this.plane = el("input", { type: "range", min: 0, oninput: () => this.#setPlane() });
    this.planeLabel = el("span");
    this.planeRow = el("label", { class: "planes" }, this.planeLabel, this.plane);
    [this.name, this.headline, this.size] = ["name", "headline", "size"].map((name) => el("b", { class: name }));
    [this.facts, this.remark, this.problem] = ["facts", "remark", ""].map((name) => el("span", { class: name }));
    const dismiss = button("×", () => this.#report(null), { "aria-label": "Dismiss" });
    this.alert = el("div", { class: "alert", role: "alert", hidden: true }, this.problem, dismiss);
    this.download = button("Download", () => this.#download(), { class: "primary", disabled: true });
    this.form = el("aside", { class: "form", "aria-label": "Settings" });
    this.charts = el("aside", { class: "charts", "aria-label": "Charts", hidden: true });
    const brand = el("h1", {}, el("span", { class: "logo" }), "pixclust");
    const actions = el("div", { class: "actions" }, picker, button("Open…", () => picker.click()), this.download);
    const welcome = button("Drop an image here, or choose one", () => picker.click(), { class: "welcome" });
    const picture = el(
      "section",
      { class: "picture", "aria-label": "Result" },
      el("div", { class: "toolbar" }, stage.mode.node, this.style, this.planeRow, stage.zoomNode),
      stage.node,
      el("p", { class: "caption", role: "status" }, this.headline, this.size, this.remark),
      this.legend.node,
      this.timeline.node,
    );
    return el(
      "div",
      { class: "layout" },
      el("header", {}, brand, this.view.node, el("p", { class: "file" }, this.name, this.facts), actions),
      this.alert,
      el("main", {}, welcome, this.form, picture, this.charts),
      this.code.node,
    );
  }

  #dropping() {
    const carriesFiles = (event) => {
      if (!event.dataTransfer.types.includes("Files")) return false;
      event.preventDefault();
      event.stopPropagation();
      this.node.classList.toggle("dropping", event.type === "dragover");
      return true;
    };
    const ondrop = (event) => carriesFiles(event) && this.#open([...event.dataTransfer.files]);
    return { ondragover: carriesFiles, ondragleave: carriesFiles, ondrop };
  }

  #start({ error, image, views, view, settings, upload }) {
    if (error) return this.#report(error);
    this.#upload = upload;
    for (const [name, controls] of Object.entries(views)) {
      this.#forms[name] = new Controls(controls, name === view ? settings : {}, () => this.#refit());
    }
    this.view.value = view;
    this.#turn();
    if (image) this.#take(image);
  }

  #open(files) {
    if (!files.length || !this.#upload) return;
    const [file] = files;
    if (files.length > 1) return this.#report(`The explorer shows one image, but ${files.length} files were dropped.`);
    if (file.size > this.#upload.most) return this.#report(`${file.name} ${this.#upload.refusal}`);
    // One at a time, so that the last file given is the one that stays.
    this.#opening = this.#opening.then(async () => {
      this.node.classList.add("opening");
      const { content } = await this.ask({ kind: "open", name: file.name }, file);
      this.node.classList.remove("opening");
      this.#report(content.error ?? content.notes.join(" "));
      if (!content.error) this.#take(content.image);
    });
  }

  #take(image) {
    this.#image = image;
    this.#shown = null;
    this.node.classList.remove("empty");
    this.name.textContent = this.name.title = image.name;
    this.facts.textContent = `${image.width} × ${image.height}, ${image.detail}`;
    this.planeRow.hidden = image.planes === 1;
    this.plane.max = image.planes - 1;
    this.plane.value = image.plane;
    this.#labelPlane();
    this.#describe({ headline: "", remark: "" }, null, true);
    this.legend.show([], {});
    this.viewer.open(image);
    this.onopen?.(image);
    this.#refit();
  }

  #turn() {
    this.form.replaceChildren(this.#forms[this.view.value]?.node ?? "");
    this.#refit();
  }

  #setPlane() {
    this.#labelPlane();
    this.viewer.setPlane(this.plane.valueAsNumber);
    this.#update(this.#iteration);
  }

  #labelPlane() {
    this.planeLabel.textContent = `${this.#image.planeLabel} ${this.plane.valueAsNumber + 1}`;
  }

  #refit() {
    this.#isolated = null;
    this.timeline.pause();
    // Its range belongs to the fit that is being replaced.
    this.timeline.play.disabled = this.timeline.slider.disabled = true;
    this.#update(null);
  }

  #update(iteration) {
    if (!this.#image) return;
    const view = this.view.value;
    const settings = { ...this.#forms[view].values };
    this.#iteration = iteration;
    clearTimeout(this.#sizeTimer);
    this.node.setAttribute("aria-busy", true);
    this.askResult({ kind: "result", image: this.#image.key, view, settings, iteration, patch: this.viewer.overview });
  }

  #show(request, { content, buffers }, isNewest) {
    if (request.image !== this.#image.key) return;
    if (isNewest) this.node.setAttribute("aria-busy", false);
    if (content.error) {
      if (!isNewest) return;
      this.timeline.pause();
      this.#report(content.error + (this.#shown ? " The last result is still shown." : ""));
      this.#hasFailed = true;
      // That result could not follow to another plane.
      this.plane.disabled = Boolean(this.#shown);
      return;
    }
    if (this.#hasFailed) this.#report(null);
    this.#shown = { request, content, buffer: buffers[0], table: buffers[1] };
    if (isNewest) this.#forms[request.view].showChosen(content.k);
    this.#describe(content, request.iteration, isNewest);
    this.#paint();
    if (isNewest && request.view === "quantize") {
      this.#sizeTimer = setTimeout(() => this.askSize({ ...request, kind: "size" }), REST);
    }
  }

  #describe(content, iteration, isNewest) {
    this.headline.textContent = content.headline;
    this.remark.textContent = content.remark;
    this.size.textContent = "";
    this.plane.disabled = false;
    this.charts.hidden = !content.charts;
    this.download.disabled = !content.python;
    this.timeline.show(content.charts?.objective, iteration, isNewest);
    this.code.show(content);
  }

  #paint() {
    if (!this.#shown) return;
    const { request, content, table } = this.#shown;
    const look = {
      colors: colorsOf(table, this.style.value === "distinct"),
      outlines: this.style.value === "outlines",
      isolated: this.#isolated < content.legend.length ? this.#isolated : null,
    };
    this.legend.show(content.legend, look);
    if (content.charts) this.charts.replaceChildren(...figures(content.charts, look, request.iteration));
    this.viewer.show(this.#shown, look);
  }

  async #download() {
    this.node.classList.add("saving");
    const { content, buffers } = await this.ask({ ...this.#shown.request, kind: "download" });
    this.node.classList.remove("saving");
    if (content.error) return this.#report(content.error);
    if (content.notes.length) this.#report(content.notes.join(" "));
    const href = URL.createObjectURL(new Blob(buffers, { type: "application/octet-stream" }));
    el("a", { href, download: content.name }).click();
    // The browser reads the address some time after the click.
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  #report(message) {
    this.#hasFailed = false;
    this.problem.textContent = message ?? "";
    this.alert.hidden = !message;
  }
}

/** Add an explorer to `parent`. `onopen(image)` hears of each image that it shows. */
export function mount(parent, send, onopen) {
  parent.append(new App(send, onopen).node);
}
