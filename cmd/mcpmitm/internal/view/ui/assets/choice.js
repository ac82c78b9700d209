// @ts-check
// Which source the page shows, and what became of it. The page leaves a proxy only for the next run of the same, and says so.

import { $, fill, h } from "./dom.js";
import { when } from "./format.js";
import { go, link, route } from "./route.js";

/** @typedef {api.Source & {gone?: boolean}} Shown a source, which is gone once the server no longer knows it */
/**
 * @typedef {object} Watched
 * @property {api.Source} last itself as it last ran
 * @property {Map<string, {since: number, target: string}>} alongside who else ran then
 * @property {number} [ended]
 */

const handover = 5000; // how many ms a client may take to stop a server after it has started the next

/** @type {Shown | undefined} */
let shown; // the source as it was last seen
/** @type {Watched | undefined} */
let watched; // if it has run as a proxy while it was shown
/** @type {{from: api.Source, to: string} | undefined} */
let restart; // if the page has followed a restart to it
let untouched = !route().source; // until the user does something, the page gives way to a proxy that starts

// A run that records to the file of an earlier one has its id too.
/** @type {(source: api.Source) => string} */
const runOf = ({ id, started }) => `${id} ${started}`;

// watch notes the proxies that run beside the one in view, and since when. None of them is its next run.
/** @type {(source: api.Source, known: api.Source[]) => void} */
function watch(source, known) {
  const since = watched ? Date.now() : 0;
  watched = { last: source, alongside: watched?.alongside ?? new Map() };
  for (const other of known) {
    if (other.steered && !watched.alongside.has(runOf(other))) watched.alongside.set(runOf(other), { since, target: other.target });
  }
}

/** @type {(over: Watched, known: api.Source[]) => api.Source | undefined} */
function nextRun(over, known) {
  over.ended ??= Date.now();
  const { last, alongside, ended } = over;
  /** @type {(run: string) => boolean} */
  const isNew = (run) => ended - (alongside.get(run)?.since ?? ended) < handover;
  /** @type {(source: api.Source) => boolean} */
  const isAnotherServer = ({ target }) => [...alongside].some(([run, other]) => other.target === target && !isNew(run));
  const runs = known.filter((source) => source.steered && source.name === last.name && isNew(runOf(source)));
  return runs.findLast(({ target }) => target === last.target) ?? runs.findLast((run) => !isAnotherServer(run));
}

// open makes the address name a source that the user has not asked for, and keeps the view.
/** @type {(source?: api.Source) => api.Source | undefined} */
function open(source) {
  if (source) location.replace(link({ source: source.id, seq: "" }));
  return source;
}

/** @type {(known: api.Source[]) => Shown | undefined} */
function find(known) {
  const id = route().source;
  const named = known.find((source) => source.id === id);
  if (!id || (untouched && !watched && !named?.live && known[0]?.live)) return open(known[0]);
  if (id !== shown?.id) return named;
  const run = watched;
  const isOver = run && (named?.steered ? runOf(named) !== runOf(run.last) : !named?.live);
  const next = isOver && nextRun(run, known);
  if (next) {
    restart = { from: run.last, to: next.id };
    watched = undefined;
    go({ source: next.id, seq: "" });
    return next;
  }
  return named ?? { ...shown, gone: true, live: false, steered: false, faults: [], held: [] };
}

// choose returns the source to show, if there is one. One that is no longer known is marked as gone.
/** @type {(known: api.Source[]) => Shown | undefined} */
export function choose(known) {
  const source = find(known);
  if (source?.id !== shown?.id) watched = undefined;
  if (source?.id !== restart?.to) restart = undefined;
  if (source?.steered) watch(source, known);
  shown = source;
  return source;
}

// earlierRun returns the id of the source that the page has followed to this one.
export const earlierRun = () => restart?.from.id;

/** @type {(source: api.Source, earlier: api.Source) => (string | false)[]} */
function describeRestart(source, { faults = [] }) {
  const lost = faults.filter(({ spec }) => !source.faults?.some((fault) => fault.spec === spec));
  return [`${source.name} restarted at ${when(source.started)}, and this is its new run.`,
    lost.length > 0 && `Faults that did not carry over: ${lost.map(({ spec }) => spec).join("; ")}.`];
}

/** @type {(source: Shown, summary: api.Summary) => (string | false)[]} */
function describeEnd(source, summary) {
  if (source.gone && source.file) return ["This recording has been removed."];
  const killed = !source.gone && !summary.ended;
  if (!watched) return [killed && !summary.problem && "This recording has no end: its proxy was killed or crashed, or the file was copied while it ran."];
  return [`${watched.last.name} ${killed ? "was killed or crashed" : "ended"} at ${when(watched.ended)}.`,
    killed && "Its last events may be missing.", "The page will follow it if it starts again."];
}

// showNotice says what has happened to the proxy in view.
/** @type {(source: Shown, summary: api.Summary, known: api.Source[]) => void} */
export function showNotice(source, summary, known) {
  /** @type {(string | false)[]} */
  let sentences = [];
  /** @type {[id: string, text: string] | undefined} */
  let other; // a run to offer
  if (source.live && watched && !source.steered) {
    sentences = [`${source.name} does not answer, so it cannot be steered. It may be ending, or suspended.`];
  } else if (source.live && restart) {
    sentences = describeRestart(source, restart.from);
    if (restart.from.file && restart.from.id !== source.id) other = [restart.from.id, "Open the earlier run"];
  } else if (!source.live && !summary.loading) {
    sentences = describeEnd(source, summary);
    const namesake = known.find(({ live, name }) => live && name === source.name);
    if (namesake) other = [namesake.id, `Open the ${source.name} that is running now`];
  }
  const text = sentences.filter(Boolean).join(" ");
  const href = other && link({ source: other[0], seq: "" });
  $("notice").hidden = !text && !other;
  $("notice").classList.toggle("plain", Boolean(source.live || source.gone || summary.ended));
  fill($("notice"), [text, href], () => [text, other && h("a", { href }, other[1])]);
}

for (const action of ["mousedown", "keydown", "wheel"]) addEventListener(action, () => (untouched = false), true);
