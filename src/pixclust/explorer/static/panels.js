// The legend, and the code that gives the result again.

import { button, el, percent, swatch, switcher } from "./dom.js";
import { cssColor } from "./painting.js";

/** How long a button says that it has copied, in milliseconds. */
const COPIED = 1500;

export class Legend {
  /** `onisolate` gets the index whose button was pressed. */
  constructor(onisolate) {
    this.onisolate = onisolate;
    this.node = el("div", { class: "legend", role: "group", "aria-label": "Isolate a class" });
  }

  /** Buttons are kept from one result to the next, so that the focus stays on them. */
  show(rows, { colors, isolated }) {
    const { node } = this;
    while (node.children.length > rows.length) node.lastChild.remove();
    rows.forEach(({ color, share }, index) => {
      const entry = node.children[index] ?? node.appendChild(button("", () => this.onisolate(index)));
      const isClass = share !== undefined;
      const words = isClass ? [el("b", {}, index), el("span", {}, percent(share))] : [];
      entry.replaceChildren(swatch(cssColor(colors, index)), ...words);
      entry.title = `Isolate ${color}`;
      entry.className = isClass ? "" : "bare";
      entry.setAttribute("aria-label", isClass ? `Class ${index}, ${percent(share)}` : `Color ${index}, ${color}`);
      entry.setAttribute("aria-pressed", index === isolated);
    });
  }
}

export class Code {
  #content = {};

  constructor() {
    this.language = switcher("Language", { command: "Command", python: "Python" }, () => this.show(this.#content));
    this.text = el("pre", { tabindex: 0, role: "region", "aria-label": "Code" });
    this.copy = button("Copy", () => this.#copy());
    this.node = el("footer", { class: "code" }, this.language.node, this.text, this.copy);
    this.show({});
  }

  show(content) {
    this.#content = content;
    const code = content[this.language.value];
    const why = "No command gives this result. Python does.";
    this.text.textContent = code ?? (content.python ? why : "");
    this.text.classList.toggle("missing", !code);
    this.copy.disabled = !code;
  }

  async #copy() {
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
