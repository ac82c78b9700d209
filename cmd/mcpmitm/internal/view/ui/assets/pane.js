// @ts-check
// The width of the message's pane, which a grip on its edge changes.

import { $ } from "./dom.js";

const narrowest = 25; // percent of the room that the pane shares with the view
const widest = 80;
const step = 5;

const width = () => (100 * $("detail").offsetWidth) / $("body").offsetWidth;

// resize takes undefined for the pane's own width.
/** @type {(percent?: number) => void} */
function resize(percent) {
  const fitted = percent === undefined ? undefined : Math.round(Math.max(narrowest, Math.min(widest, percent)));
  $("detail").style.flexBasis = fitted ? `${fitted}%` : "";
  $("grip").ariaValueNow = String(fitted ?? Math.round(width()));
}

export const toggleWidth = () => resize($("detail").style.flexBasis === `${widest}%` ? undefined : widest);

Object.assign($("grip"), { ariaValueMin: narrowest, ariaValueMax: widest });
$("grip").addEventListener("focus", () => ($("grip").ariaValueNow = String(Math.round(width()))));
$("grip").addEventListener("dblclick", toggleWidth);
$("grip").addEventListener("pointerdown", (event) => $("grip").setPointerCapture(event.pointerId));
$("grip").addEventListener("pointermove", (event) => {
  const room = $("body").getBoundingClientRect();
  if ($("grip").hasPointerCapture(event.pointerId)) resize((100 * (room.right - event.clientX)) / room.width);
});
$("grip").addEventListener("keydown", (event) => {
  const change = { ArrowLeft: step, ArrowRight: -step }[event.key];
  if (!change) return;
  event.preventDefault();
  resize(width() + change);
});
