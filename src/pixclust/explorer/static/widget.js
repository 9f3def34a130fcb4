// The explorer in a notebook. A widget is one module with no address, so the others arrive as text.

/** An address for the module `name`, whose imports point to such addresses too. */
function addressOf(name, sources, made) {
  if (!made.has(name)) {
    const linked = (_, other) => `from "${addressOf(other, sources, made)}"`;
    const text = sources[name].replace(/from "\.\/([\w.]+)"/g, linked);
    made.set(name, URL.createObjectURL(new Blob([text], { type: "text/javascript" })));
  }
  return made.get(name);
}

/** The notebook's own theme, where it says. Otherwise the system's holds. */
function themeOf({ dataset }) {
  if (dataset.jpThemeLight) return dataset.jpThemeLight === "true" ? "light" : "dark";
  if (dataset.vscodeThemeKind) return dataset.vscodeThemeKind.endsWith("light") ? "light" : "dark";
  return "light dark";
}

async function render({ model, el }) {
  const sources = model.get("_sources");
  const made = new Map();
  const { mount } = await import(addressOf("app.js", sources, made));
  made.forEach((address) => URL.revokeObjectURL(address));

  // Every view of a widget hears every reply, so each takes ids of its own.
  const waiting = new Map();
  const receive = ({ id, content }, views = []) => {
    const buffers = views.map((view) => view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength));
    waiting.get(id)?.({ content, buffers });
    waiting.delete(id);
  };
  const send = (request, bytes) => {
    const id = Math.random().toString(36);
    return new Promise((resolve) => {
      waiting.set(id, resolve);
      model.send({ id, request }, undefined, bytes ? [bytes] : []);
    });
  };
  model.on("msg:custom", receive);

  const host = el.appendChild(document.createElement("div"));
  // Keys that are pressed in the explorer are not the notebook's shortcuts.
  host.dataset.lmSuppressShortcuts = "true";
  host.addEventListener("keydown", (event) => event.stopPropagation());
  const followTheme = () => (host.style.colorScheme = themeOf(document.body));
  const themes = new MutationObserver(followTheme);
  themes.observe(document.body, { attributes: true });
  followTheme();

  const root = host.attachShadow({ mode: "open" });
  root.appendChild(document.createElement("style")).textContent = sources["style.css"];
  mount(root, send);
  return () => {
    model.off("msg:custom", receive);
    themes.disconnect();
  };
}

export default { render };
