// Making elements. Text is only ever set as text, so a file's name cannot become markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") for (const pair of Object.entries(value)) node.style.setProperty(...pair);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat().filter((child) => child != null && child !== false));
  return node;
}

export function el(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function button(label, onclick, attributes = {}) {
  return el("button", { type: "button", onclick, ...attributes }, label);
}

/** A menu of `[value, text]` pairs. */
export function menu(title, pairs, onchange) {
  return setOptions(el("select", { "aria-label": title, onchange }), pairs);
}

export function setOptions(select, pairs) {
  select.replaceChildren(...pairs.map(([value, text]) => el("option", { value }, text)));
  return select;
}

/** A row of radio buttons, of which `value` is the chosen key of `labels`. */
export function switcher(title, labels, onchange) {
  const name = Math.random().toString(36);
  const inputs = Object.keys(labels).map((value, place) =>
    el("input", { type: "radio", name, value, checked: place === 0, onchange: () => onchange(value) }),
  );
  const options = inputs.map((input) => el("label", {}, input, el("span", {}, labels[input.value])));
  return {
    node: el("div", { class: "switcher", role: "radiogroup", "aria-label": title }, options),
    get value() {
      return inputs.find((input) => input.checked).value;
    },
    set value(value) {
      for (const input of inputs) input.checked = input.value === value;
    },
  };
}

export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

export const percent = (share) => (share > 0 && share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);

export const swatch = (color) => el("span", { class: "swatch", style: { "background-color": color } });

export function fileSize(bytes) {
  const [size, unit] = bytes < 1e6 ? [bytes / 1e3, "kB"] : [bytes / 1e6, "MB"];
  return bytes < 1e3 ? `${bytes} bytes` : `${size.toFixed(size < 100 ? 1 : 0)} ${unit}`;
}
