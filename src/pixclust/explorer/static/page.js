// The explorer on a page of its own. Messages are framed as server.py describes.

import { mount } from "./app.js";

async function send(request, bytes) {
  // "size" keeps the four bytes that the length then takes.
  const head = new TextEncoder().encode(`size${JSON.stringify(request)}`);
  new DataView(head.buffer).setUint32(0, head.length - 4);
  const response = await fetch("api", { method: "POST", body: bytes ? new Blob([head, bytes]) : head }).catch(() => {
    throw new Error("The explorer does not answer. Is pixclust explore still running?");
  });
  if (response.status === 403) throw new Error(await response.text());
  const body = await response.arrayBuffer();
  let end = 4 + new DataView(body).getUint32(0);
  const { content, sizes } = JSON.parse(new TextDecoder().decode(body.slice(4, end)));
  return { content, buffers: sizes.map((size) => body.slice(end, (end += size))) };
}

mount(document.body, send, (image) => (document.title = `${image.name} · pixclust`));
