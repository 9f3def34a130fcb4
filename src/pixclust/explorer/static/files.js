// Choosing a file, dropping one, the controls for how it is read, and downloading one.

import { el, menu } from "./dom.js";

/** A range of bands is cut off here, which is past any sensor's, so that a slip of the finger stays harmless. */
const MOST_BANDS = 5000;

/** Numbers and names, from a list such as "1,3,5-8" or "B4,B8". */
function bandsIn(text) {
  const parts = text.split(",").map((part) => part.trim());
  return parts.filter(Boolean).flatMap((part) => {
    const [first, last] = /^(\d+)(?: *- *(\d+))?$/.exec(part)?.slice(1).map(Number) ?? [];
    if (first === undefined || last < first) return part;
    return Array.from({ length: Math.min((last || first) - first + 1, MOST_BANDS) }, (_, step) => first + step);
  });
}

export function download(name, buffers) {
  const href = URL.createObjectURL(new Blob(buffers, { type: "application/octet-stream" }));
  el("a", { href, download: name }).click();
  // The browser reads the address some time after the click.
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export class Files {
  /** The `most` bytes that may be sent, and the `refusal` of more. */
  limit = null;

  /** `onopen(request, load)` asks for another image, whose bytes `load()` gives. `onrefuse` gets a message. */
  constructor({ onopen, onrefuse }) {
    Object.assign(this, { onopen, onrefuse });
    this.picker = el("input", { type: "file", hidden: true });
    this.picker.addEventListener("change", () => {
      this.#open([...this.picker.files]);
      this.picker.value = "";
    });
    this.node = el("div", { class: "controls reading" });
  }

  /** Let files be dropped on a node. */
  watch(node) {
    const follow = (event) => {
      const { types, items, files } = event.dataTransfer;
      if (!types.includes("Files")) return;
      event.preventDefault();
      event.stopPropagation();
      node.classList.toggle("dropping", event.type === "dragover");
      if (event.type !== "drop") return;
      const folder = [...items].map((item) => item.webkitGetAsEntry()).find((entry) => entry?.isDirectory);
      if (!folder) return this.#open([...files]);
      this.onrefuse(`${folder.name} is a folder. Drop one file, or give the folder's path when you start the explorer.`);
    };
    for (const type of ["dragover", "dragleave", "drop"]) node.addEventListener(type, follow);
  }

  /** Offer the other ways in which an image can be read. */
  show({ key, layouts, layout, bands }) {
    const read = (choice) => this.onopen({ kind: "read", image: key, ...choice });
    const axis = menu("Band axis", layouts.map((label) => [label, label]), () => read({ layout: axis.value }));
    axis.value = layout;
    const onchange = () => read({ bands: bandsIn(list.value) });
    const list = el("input", { type: "text", value: bands?.join(","), placeholder: "All, or such as 4,3,2", onchange });
    const row = (label, input) => el("label", { class: "control" }, el("span", {}, label), input);
    this.node.replaceChildren(...[layouts.length && row("Band axis", axis), bands && row("Bands", list)].filter(Boolean));
  }

  #open(files) {
    if (!files.length || !this.limit) return;
    const [file] = files;
    if (files.length > 1) return this.onrefuse(`The explorer shows one image, but ${files.length} files were dropped.`);
    if (file.size > this.limit.most) return this.onrefuse(`${file.name} ${this.limit.refusal}`);
    const unreadable = () => Promise.reject(new Error(`The browser cannot read ${file.name}.`));
    this.onopen({ kind: "open", name: file.name }, () => file.arrayBuffer().catch(unreadable));
  }
}
