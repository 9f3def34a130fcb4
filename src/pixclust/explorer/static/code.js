// The code that gives the result again.

import { button, el, switcher } from "./dom.js";

/** How long a button says that it has copied, in milliseconds. */
const COPIED = 1500;

export class Code {
  #content = {};

  /** `prepare()` is awaited before copying, and gives false if there is no code that would run. */
  constructor(prepare) {
    this.prepare = prepare;
    this.language = switcher("Language", { command: "Command", python: "Python" }, () => this.show(this.#content));
    this.text = el("pre", { tabindex: 0, role: "region", "aria-label": "Code", oncopy: prepare });
    this.note = el("p", { class: "hint" }, "Copying saves the painted examples, in the file that this code reads.");
    this.copy = button("Copy", () => this.#copy());
    const middle = el("div", { class: "listing" }, this.text, this.note);
    this.node = el("footer", { class: "code" }, this.language.node, middle, this.copy);
    this.show({});
  }

  show(content) {
    this.#content = content;
    const code = content[this.language.value];
    const why = "No command gives this result. Python does.";
    this.text.textContent = code ?? (content.python ? why : "");
    this.text.classList.toggle("missing", !code);
    this.note.hidden = !(code && content.examples);
    this.copy.disabled = !code;
  }

  async #copy() {
    if (!(await this.prepare()) || this.copy.disabled) return;
    try {
      await navigator.clipboard.writeText(this.text.textContent);
      this.copy.textContent = "Copied";
    } catch {
      // Some notebooks keep their output from the clipboard.
      getSelection().selectAllChildren(this.text);
      this.copy.textContent = "Press Ctrl-C";
    }
    setTimeout(() => (this.copy.textContent = "Copy"), COPIED);
  }
}
