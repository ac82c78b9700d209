// Building elements. Strings only ever become text nodes, which is what keeps traffic from becoming markup.

/**
 * @typedef {{
 *   account: HTMLDetailsElement, resend: HTMLDialogElement, "resend-form": HTMLFormElement,
 *   "resend-json": HTMLTextAreaElement, "resend-session": HTMLSelectElement,
 * }} Controls the elements of index.html that are used as more than an HTMLElement
 */

/** @type {<Id extends string>(id: Id) => Id extends keyof Controls ? Controls[Id] : HTMLElement} */
export const $ = (id) => document.getElementById(id);

/** @type {(event: Event) => HTMLElement} */
export const targetOf = (event) => event.target;

// visible spells out the characters that would hide or reorder the text around them.
const visible = (text) =>
  text.replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);

const nodes = (children) =>
  children.flat(Infinity).filter(Boolean).map((child) => (child instanceof Node ? child : new Text(visible(String(child)))));

// h("a.x.y", {href}, ...children) makes an element. The attributes are optional; absent children are left out.
/** @type {<Name extends string>(name: Name, ...children: unknown[]) => Name extends keyof HTMLElementTagNameMap ? HTMLElementTagNameMap[Name] : HTMLElement} */
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  if (children[0]?.constructor === Object) {
    for (const [key, value] of Object.entries(children.shift())) {
      if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
      else if (key === "style") Object.assign(element.style, value);
      else if (value !== undefined) element.setAttribute(key, value);
    }
  }
  element.append(...nodes(children));
  return element;
}

// arrange gives an element these children, and does not touch those that are in place already.
export function arrange(element, children) {
  const wanted = new Set(children);
  for (const old of [...element.childNodes]) if (!wanted.has(old)) old.remove();
  let next = element.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else element.insertBefore(child, next);
  }
}

const drawings = new WeakMap(); // by element: {key, kept}
let drawing; // of the fill that is under way: {before, kept}, which are maps of what keep has made

// fill redraws an element only when its data has changed. Focus stays inside it.
export function fill(element, data, draw) {
  const key = JSON.stringify(data);
  const last = drawings.get(element);
  if (last && last.key === key) return;
  const focused = element.contains(document.activeElement) && document.activeElement;
  const outer = drawing;
  drawing = { before: last?.kept ?? new Map(), kept: new Map() };
  try {
    arrange(element, nodes([draw()]));
    drawings.set(element, { key, kept: drawing.kept });
  } finally {
    drawing = outer;
  }
  if (focused) (focused.isConnected ? focused : element.closest("[tabindex]"))?.focus({ preventScroll: true });
}

// keep is for use within a fill. It returns what the last fill drew for the same data, with its folds as the user left them.
/** @type {<Drawn>(data: unknown, draw: () => Drawn) => Drawn} */
export function keep(data, draw) {
  if (!drawing) return draw();
  const { before, kept } = drawing;
  let key = JSON.stringify(data);
  while (kept.has(key)) key += "+";
  let part = before.get(key);
  if (!part) {
    const earlier = kept.size;
    const drawn = draw();
    part = { drawn, inner: kept.size > earlier ? [...kept].slice(earlier) : [] };
  }
  for (const [innerKey, inner] of part.inner) kept.set(innerKey, inner);
  kept.set(key, part);
  return part.drawn;
}

let toastTimer;

export function toast(text, failed = false) {
  const box = $("toast");
  box.textContent = visible(text);
  box.classList.toggle("failed", failed);
  box.hidePopover(); // showing it anew puts it above an open dialog
  box.showPopover();
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => box.hidePopover(), failed ? 15000 : 2000 + 30 * text.length); // time to read it
}

// dismissError takes away the error in view, once the user has moved on from what caused it.
export function dismissError() {
  if ($("toast").matches(".failed")) $("toast").hidePopover();
}

export async function copy(text, what) {
  await navigator.clipboard.writeText(text);
  toast(`Copied ${what}`);
}
