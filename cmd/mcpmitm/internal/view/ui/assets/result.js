// @ts-check
// A result as what it is: texts, pictures and files. A picture is decoded onto a canvas, so none can be markup, and the page
// needs no leave to load images from anywhere.

import { copy, h } from "./dom.js";
import { size } from "./format.js";
import { drawBody, drawText, isJSON } from "./json.js";

/** @typedef {Uint8Array<ArrayBuffer>} Bytes */

const pictureTypes = ["image/png", "image/jpeg", "image/gif", "image/webp", "image/avif", "image/bmp"];
const longestText = 5000;
const mostBlocks = 20;

// fold draws what is inside only when it is first opened.
/** @type {(title: string, draw: () => Node) => HTMLElement} */
export function fold(title, draw) {
  const details = h("details", h("summary", title));
  details.addEventListener("toggle", () => details.append(draw()), { once: true });
  return details;
}

/** @type {(base64: string) => Bytes | undefined} */
function decode(base64) {
  try {
    const binary = atob(base64);
    const bytes = new Uint8Array(binary.length);
    for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
    return bytes;
  } catch {
    return undefined;
  }
}

// save gives the file a type that no browser opens by itself, and a name of which the server chose no part.
/** @type {(block: api.Block, bytes: Bytes) => void} */
function save(block, bytes) {
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  h("a", { href, download: block.kind + block.extension }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @type {(bytes: Bytes, type: string) => HTMLElement} */
function drawPicture(bytes, type) {
  const canvas = h("canvas", { role: "img", "aria-label": "An image from the server", hidden: "" });
  /** @type {(bitmap: ImageBitmap) => void} */
  const paint = (bitmap) => {
    Object.assign(canvas, { width: bitmap.width, height: bitmap.height, hidden: false, title: `${bitmap.width} × ${bitmap.height}` });
    canvas.getContext("bitmaprenderer")?.transferFromImageBitmap(bitmap);
  };
  createImageBitmap(new Blob([bytes], { type })).then(paint, () => canvas.replaceWith(h("p.dim", "Its data is not an image.")));
  return canvas;
}

/** @type {(block: api.Block, facts?: string, action?: HTMLElement, inside?: HTMLElement | false) => HTMLElement} */
const frame = (block, facts, action, inside) =>
  h("div.block",
    h("header", drawText([block.role, block.kind, block.name, block.uri, block.mimeType, facts].filter(Boolean).join(" · "), "raw"), action),
    inside);

/** @type {(block: api.Block) => HTMLElement} */
function drawFile(block) {
  const bytes = decode(block.value);
  if (!bytes) return frame(block, "not base64");
  const type = block.mimeType?.toLowerCase().split(";")[0] ?? "";
  const unshown = block.kind === "image" && h("p.dim", "This type of image is not shown here.");
  const action = h("button.plain", { onclick: () => save(block, bytes) }, "Save");
  return frame(block, size(bytes.length), action, pictureTypes.includes(type) ? drawPicture(bytes, type) : unshown);
}

/** @type {(block: api.Block) => HTMLElement} */
function drawBlock(block) {
  if (block.extension) return drawFile(block);
  if (block.kind === "link") return frame(block);
  const text = block.value;
  const action = h("button.plain", { onclick: () => copy(text, "the text") }, "Copy");
  if (block.kind !== "text") return frame(block, "", action, drawBody({ text, json: text !== "" }));
  if (/^\s*[{[]/.test(text) && isJSON(text)) return frame(block, "JSON", action, drawBody({ text, json: true }));
  return frame(block, text ? "" : "empty", action, h("pre", drawText(text.replaceAll("\r\n", "\n"), "raw", longestText)));
}

/** @type {(blocks: api.Block[]) => HTMLElement[]} */
function drawBlocks(blocks) {
  const rest = blocks.slice(mostBlocks);
  const more = h("button", { onclick: () => more.replaceWith(...drawBlocks(rest)) }, `${rest.length} more`);
  return [...blocks.slice(0, mostBlocks).map(drawBlock), ...(rest.length > 0 ? [more] : [])];
}

// drawMessage shows what a result holds, with its JSON folded below, and any other message as JSON. Differences from the
// other message are marked in the JSON.
/** @type {(body: api.Body, other?: api.Body) => HTMLElement} */
export function drawMessage(body, other) {
  if (!body.blocks) return drawBody(body, other);
  return h(body.failed ? "div.result.failed" : "div.result", drawBlocks(body.blocks), fold("As JSON", () => drawBody(body, other)));
}
