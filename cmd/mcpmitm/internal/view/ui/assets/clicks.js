// @ts-check
// One press is one action: it is not lost to a redraw, and not made twice.

import { targetOf } from "./dom.js";

/** @type {PromiseWithResolvers<void> | undefined} */
let pressed; // while the mouse is down on a control
let onButton = false; // whether the present run of clicks began on a button

// released waits for the end of a click. A control that is redrawn or moved between the two halves never gets it.
export const released = () => pressed?.promise;

function release() {
  if (pressed) setTimeout(pressed.resolve); // after the click, which follows in this same task
  pressed = undefined;
}

// The second half of a double click would fall on whatever has taken the button's place.
/** @type {(event: MouseEvent) => void} */
function swallowRepeat(event) {
  if (event.detail < 2 || !onButton) return;
  event.preventDefault();
  event.stopPropagation();
}

addEventListener("mousedown", (event) => {
  if (event.detail === 1) onButton = Boolean(targetOf(event).closest("button"));
  if (event.button === 0 && targetOf(event).closest("button, a, summary")) pressed ??= Promise.withResolvers();
  swallowRepeat(event);
}, true);
addEventListener("click", swallowRepeat, true);
for (const end of ["mouseup", "dragend", "contextmenu"]) addEventListener(end, release, true);
addEventListener("blur", release);

addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter" && !targetOf(event).matches("textarea")) event.preventDefault();
}, true);
