// Building elements. Strings only ever become text nodes, which is what keeps traffic from becoming markup.

export const $ = (id) => document.getElementById(id);

// visible spells out the characters that would hide or reorder the text around them.
const visible = (text) =>
  text.replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);

const nodes = (children) => children.flat(Infinity).filter(Boolean).map((child) => (typeof child === "string" ? visible(child) : child));

// h("a.x.y", {href}, ...children) makes an element. The attributes are optional; absent children are left out.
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

const drawnFrom = new WeakMap();

// fill redraws an element only when its data has changed, so live updates do not disturb focus, folds or a click.
export function fill(element, data, draw) {
  const key = JSON.stringify(data);
  if (drawnFrom.get(element) === key) return;
  drawnFrom.set(element, key);
  element.replaceChildren(...nodes([draw()]));
}

let toastTimer;

export function toast(text, failed = false) {
  const box = $("toast");
  box.textContent = visible(text);
  box.classList.toggle("failed", failed);
  box.hidePopover(); // showing it anew puts it above an open dialog
  box.showPopover();
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => box.hidePopover(), failed ? 8000 : 2500);
}

export async function copy(text, what) {
  await navigator.clipboard.writeText(text);
  toast(`Copied ${what}`);
}
