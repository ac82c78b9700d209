// Which source the page shows, and what became of it. The page leaves a proxy only for the next run of the same, and says so.

import { $, fill, h } from "./dom.js";
import { when } from "./format.js";
import { go, link, route } from "./route.js";

const handover = 5000; // how many ms a client may take to stop a server after it has started the next

let shown; // the source as it was last seen
let watched; // if it has run as a proxy while it was shown: {last: itself as it last ran, alongside: who else ran then, ended}
let restart; // if the page has followed a restart to it: {from, to}
let untouched = !route().source; // until the user does something, the page gives way to a proxy that starts

// A run that records to the file of an earlier one has its id too.
const runOf = ({ id, started }) => `${id} ${started}`;

// watch notes the proxies that run beside the one in view, and since when. None of them is its next run.
function watch(source, known) {
  const since = watched ? Date.now() : 0;
  watched = { last: source, alongside: watched?.alongside ?? new Map() };
  for (const other of known) {
    if (other.steered && !watched.alongside.has(runOf(other))) watched.alongside.set(runOf(other), { since, target: other.target });
  }
}

function nextRun(known) {
  const { last, alongside } = watched;
  watched.ended ??= Date.now();
  const isNew = (run) => !alongside.has(run) || watched.ended - alongside.get(run).since < handover;
  const isAnotherServer = ({ target }) => [...alongside].some(([run, other]) => other.target === target && !isNew(run));
  const runs = known.filter((source) => source.steered && source.name === last.name && isNew(runOf(source)));
  return runs.findLast(({ target }) => target === last.target) ?? runs.findLast((run) => !isAnotherServer(run));
}

// open makes the address name a source that the user has not asked for, and keeps the view.
function open(source) {
  if (source) location.replace(link({ source: source.id, seq: "" }));
  return source;
}

function find(known) {
  const id = route().source;
  const named = known.find((source) => source.id === id);
  if (!id || (untouched && !watched && !named?.live && known[0]?.live)) return open(known[0]);
  if (id !== shown?.id) return named;
  const isOver = watched && (named?.steered ? runOf(named) !== runOf(watched.last) : !named?.live);
  const next = isOver && nextRun(known);
  if (next) {
    restart = { from: watched.last, to: next.id };
    watched = undefined;
    go({ source: next.id, seq: "" });
    return next;
  }
  return named ?? { ...shown, gone: true, live: false, steered: false, faults: [], held: [] };
}

// choose returns the source to show, if there is one. One that is no longer known is marked as gone.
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

function describeRestart(source) {
  const { faults = [] } = restart.from;
  const lost = faults.filter(({ spec }) => !source.faults?.some((fault) => fault.spec === spec));
  return [`${source.name} restarted at ${when(source.started)}, and this is its new run.`,
    lost.length > 0 && `Faults that did not carry over: ${lost.map(({ spec }) => spec).join("; ")}.`];
}

function describeEnd(source, summary) {
  if (source.gone && source.file) return ["This recording has been removed."];
  const killed = !source.gone && !summary.ended;
  if (!watched) return [killed && !summary.problem && "This recording has no end: its proxy was killed or crashed, or the file was copied while it ran."];
  return [`${watched.last.name} ${killed ? "was killed or crashed" : "ended"} at ${when(watched.ended)}.`,
    killed && "Its last events may be missing.", "The page will follow it if it starts again."];
}

// showNotice says what has happened to the proxy in view.
export function showNotice(source, summary, known) {
  let sentences = [];
  let other; // a run to offer: [id, text]
  if (source.live && watched && !source.steered) {
    sentences = [`${source.name} does not answer, so it cannot be steered. It may be ending, or suspended.`];
  } else if (source.live && restart) {
    sentences = describeRestart(source);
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
