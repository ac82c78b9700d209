// Rows of the waterfall. Its axis fits the calls in view and skips the time in which none of them was at work, because
// a real session is mostly idle.

import { $, fill, h } from "./dom.js";
import { duration } from "./format.js";
import { go, route } from "./route.js";
import { drawGutter, drawSpan, drawTook } from "./sequence.js";

// busyStretches merges the calls' bars, which come in order of their start, into [start, end] pairs.
function busyStretches(calls) {
  const stretches = [];
  for (const { start, bars } of calls) {
    const end = Math.max(start, ...bars.map((bar) => bar.end ?? start));
    const last = stretches.at(-1);
    if (last && start <= last[1]) last[1] = Math.max(last[1], end);
    else stretches.push([start, end]);
  }
  return stretches;
}

function axis(calls) {
  const stretches = busyStretches(calls);
  const busy = stretches.reduce((sum, [start, end]) => sum + end - start, 0);
  const longestPause = Math.max(busy, 0.001) / 100;
  const place = (time) => {
    let x = 0;
    stretches.forEach(([start, end], i) => {
      if (i > 0) x += Math.min(Math.max(0, Math.min(time, start) - stretches[i - 1][1]), longestPause);
      x += Math.max(0, Math.min(time, end) - start);
    });
    return x;
  };
  const width = place(Infinity) + 4 * longestPause;
  return { busy, percent: (time) => (time === undefined ? 100 : (100 * place(time)) / width) };
}

const legend = { served: "answering", held: "in the proxy", failed: "error", waiting: "no answer" };

export function drawWaterfall(calls) {
  const { busy, percent } = axis(calls);
  const { slowest } = route();
  const scale = slowest ? `0 to ${duration(busy)} after each request` : `${duration(busy)} of calls in view; idle time is skipped`;
  $("slowest").ariaPressed = Boolean(slowest);
  fill($("key"), scale, () => [
    h("div.legend", Object.entries(legend).map(([name, text]) => h("span.track", h(`i.${name}`), text))),
    h("div.scale", busy > 0 && scale),
  ]);
  return calls.map((call) => {
    let left = percent(call.start);
    const bars = call.bars.map((bar) => {
      const right = percent(bar.end);
      const style = { left: `${left}%`, width: `${right - left}%` };
      left = right;
      return h(`i.${bar.class}`, { style });
    });
    return h("div.call", drawGutter(call), drawSpan(call.label), h("div.track", bars), drawTook(call.took));
  });
}

$("slowest").addEventListener("click", () => go({ slowest: route().slowest ? "" : "1" }));
