// @ts-check
// What happened in the recording, or in the session that is chosen.

import { $, fill, h } from "./dom.js";
import { link, noFilters, route } from "./route.js";

/** @type {string | undefined} */
let shown; // whose account it is

/** @type {(line: api.AccountLine) => HTMLElement} */
export const drawOutcome = (line) => h(`span.tag.${line.tone}`, line.word);

/** @type {(line: api.AccountLine, several: boolean) => unknown[]} */
function drawLine(line, several) {
  const whole = { ...noFilters, view: "", session: route().session };
  return [drawOutcome(line), h("span.text", line.text),
    line.seq && h("a", { href: link({ ...whole, seq: line.seq }) }, "Show where"),
    several && line.session && h("a", { href: link({ ...whole, seq: "", session: line.session }) }, "Only this session")];
}

// showAccount folds that of a running proxy to one line, so that the traffic does not move as it changes.
/** @type {(source: api.Source, summary: api.Summary) => void} */
export function showAccount(source, { told = [], loading, sessions = [] }) {
  const { session } = route();
  const whose = JSON.stringify([source.id, session]);
  if (whose === shown && loading) return;
  if (whose !== shown) $("account").open = !source.live;
  shown = whose;
  $("account").hidden = told.length === 0;
  const several = sessions.length > 1 && !session;
  fill($("account"), [whose, told, several], () => told.map((line, i) => h(i ? "p" : "summary", drawLine(line, several))));
}
