// Keeps the page in step with its address and with the server.

import { get, getDetail, serially, watch } from "./api.js";
import { showDetail } from "./detail.js";
import { $, toast } from "./dom.js";
import { showFindings } from "./findings.js";
import { showHeld } from "./held.js";
import { bindKeys } from "./keys.js";
import { List } from "./list.js";
import { filters, go, route } from "./route.js";
import { drawSequence } from "./sequence.js";
import { showHeading, showSources } from "./sources.js";
import { showFaults } from "./steer.js";
import { showToolbar } from "./toolbar.js";
import { drawWaterfall } from "./waterfall.js";

const list = new List($("list"), $("extent"), $("rows"), showListState);
let sources; // undefined when they must be fetched again
let source, summary, detail;
let listed; // which rows the list was last given
let automatic; // the source that the page chose, which gives way to a proxy that starts

function showListState() {
  $("follow").hidden = !source?.live || list.following || list.atEnd || $("list").hidden;
  $("empty").hidden = list.total > 0;
  if (Object.keys(filters()).length > 0) $("empty").textContent = "Nothing matches. Esc clears the filters.";
  else $("empty").textContent = source?.live && source.file ? "Waiting for traffic…" : "No traffic was recorded.";
}

function showList({ view, seq }, grown) {
  const waterfall = view === "waterfall";
  $("findings").hidden = view !== "findings";
  $("list").hidden = view === "findings";
  $("lanes").hidden = waterfall;
  $("axis").hidden = !waterfall;
  const path = `sources/${source.id}/${waterfall ? "calls" : "rows"}`;
  const filter = filters();
  const unread = summary.loading && Boolean(seq) && !detail; // the list starts again once it can find the event
  const key = JSON.stringify([path, view, filter, unread]);
  const selected = (waterfall && detail?.call) || Number(seq) || undefined;
  if (key !== listed) {
    listed = key;
    list.show({ fetch: (page) => get(path, { ...filter, ...page }), draw: waterfall ? drawWaterfall : drawSequence }, selected, source.live);
    return;
  }
  list.select(selected);
  if (grown) list.refresh();
}

// choose returns the source to show. It is the address's, unless the user has made no choice yet.
function choose(known, now) {
  const named = known.find(({ id }) => id === now.source);
  const untouched = now.source === automatic && Object.keys(now).length === 1;
  if (named && (named.live || !untouched || !known[0].live)) return named;
  if (!named && now.source && known.length > 0) toast("That recording is no longer there.", true);
  automatic = known[0]?.id;
  if (automatic) location.replace(`#source=${automatic}`);
}

const update = serially(async () => {
  const known = await (sources ??= get("sources"));
  const now = route();
  const before = [source?.id, summary?.events];
  const chosen = choose(known, now);
  showSources(known, chosen?.id);
  $("welcome").hidden = known.length > 0;
  $("source").hidden = !chosen;
  if (!chosen) return;
  summary = await get(`sources/${chosen.id}`);
  source = chosen;
  const grown = before[0] !== source.id || before[1] !== summary.events;
  if (!now.seq) detail = undefined;
  else if (grown || detail?.seq !== Number(now.seq)) detail = await getDetail(now);
  if (now.seq && !detail && !summary.loading) toast(`This recording has no event ${now.seq}.`, true);
  showHeading(source, summary);
  showFaults(source);
  showHeld(source);
  showToolbar(summary);
  showFindings(source, summary);
  showDetail(source, detail);
  if (route().seq === now.seq) showList(now, grown);
  else listed = grown ? undefined : listed;
  if (summary.loading) update();
});

// Rows are redrawn as traffic arrives, which could fall between the two halves of a click.
$("rows").addEventListener("mousedown", (event) => {
  const row = event.target.closest("[data-seq]");
  if (row && event.button === 0) go({ seq: row.dataset.seq });
});
$("follow").addEventListener("click", () => list.follow());
$("sources").addEventListener("click", () => (automatic = undefined));
addEventListener("hashchange", update);
addEventListener("unhandledrejection", (event) => toast(event.reason.message, true));
bindKeys(list, () => summary?.findings ?? []);
watch(() => {
  sources = undefined;
  update();
}, (connected) => ($("offline").hidden = connected));
