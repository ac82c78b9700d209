// @ts-check
// The list of traffic, as a sequence diagram or a waterfall: which rows it is given, and what is offered over it.

import { get } from "./api.js";
import { $, targetOf } from "./dom.js";
import { List } from "./list.js";
import { Overview } from "./overview.js";
import { filters, go, noFilters, route, showsTraffic } from "./route.js";
import { drawSequence } from "./sequence.js";
import { drawWaterfall } from "./waterfall.js";

/** @import {Shown} from "./choice.js" */

export const list = new List($("list"), $("extent"), $("rows"), (/** @type {[number, number]} */ inView) => {
  overview.frame(inView, list.total);
  showState();
});
export const overview = new Overview(list);
/** @type {Shown} */
let source;
/** @type {{key: string, scope: string, events: number} | undefined} */
let listed; // what the list was last given

const isSorted = () => route().view === "waterfall" && Boolean(route().slowest);

// follow keeps the newest row in view. A list that is sorted by duration does not end with it.
export function follow() {
  if (!isSorted()) list.follow();
}

function showState() {
  const filtered = Object.keys(filters()).length > 0;
  $("follow").hidden = !source.live || isSorted() || list.following || list.atEnd || $("list").hidden;
  $("unfilter").hidden = !filtered || !list.lacksSelected || list.total === 0 || $("list").hidden;
  $("empty").hidden = list.total > 0;
  if (filtered) $("empty").textContent = "Nothing matches. Esc clears the filters.";
  else $("empty").textContent = source.live && source.file ? "Waiting for traffic…" : "No traffic was recorded.";
}

/** @type {(shown: Shown, summary: api.Summary, detail?: api.Detail) => void} */
export function showTraffic(shown, summary, detail) {
  source = shown;
  const { view, seq } = route();
  const waterfall = view === "waterfall";
  $("list").hidden = !showsTraffic(view);
  $("overview").hidden = $("list").hidden;
  $("list").classList.toggle("with-model", summary.model);
  $("lanes").hidden = waterfall;
  $("axis").hidden = !waterfall;
  showState();
  if ($("list").hidden || source.gone) return;
  const path = `sources/${source.id}/${waterfall ? "calls" : "rows"}`;
  const slowest = isSorted();
  const filter = { ...filters(), ...(slowest && { slowest }) };
  const unread = summary.loading && Boolean(seq) && !detail; // the list starts again once it can find the event
  const key = JSON.stringify([path, filter, unread]);
  const scope = JSON.stringify([source.id, filter]);
  const selected = (waterfall && detail?.call) || Number(seq) || undefined;
  if (key !== listed?.key) {
    /** @type {(page: object) => Promise<unknown>} */
    const fetch = (page) => get(path, { ...filter, ...page });
    const rows = { key, fetch, draw: waterfall ? drawWaterfall : drawSequence };
    list.show(rows, { selected, live: source.live && !slowest, samePlace: scope === listed?.scope });
  } else {
    list.select(selected);
    if (summary.events !== listed.events) list.refresh();
  }
  overview.show([key, summary.loading || summary.events], () => (summary.loading ? [] : get(`${path}/overview`, filter)));
  listed = { key, scope, events: summary.events };
}

// Rows are redrawn as traffic arrives, which could fall between the two halves of a click.
$("rows").addEventListener("mousedown", (event) => {
  const row = targetOf(event).closest("[data-seq]");
  if (row && event.button === 0) go({ seq: row.getAttribute("data-seq") });
});
$("follow").addEventListener("click", follow);
$("unfilter").addEventListener("click", () => go(noFilters));
