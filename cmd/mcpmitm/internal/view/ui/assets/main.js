// Keeps the page in step with its address and with the server.

import { showAccount } from "./account.js";
import { get, getDetail, serially, watch } from "./api.js";
import { choose, showNotice } from "./choice.js";
import { released } from "./clicks.js";
import { showDetail } from "./detail.js";
import { $, dismissError, toast } from "./dom.js";
import { showFindings } from "./findings.js";
import { showHeld } from "./held.js";
import { bindKeys, keepFocus } from "./keys.js";
import { followSource } from "./resend.js";
import { route } from "./route.js";
import { showHeading, showSources } from "./sources.js";
import { showFaults } from "./steer.js";
import { showToolbar } from "./toolbar.js";
import { showTools } from "./tools.js";
import { showTraffic } from "./traffic.js";

const largeMessage = 1e6; // bytes

let known = [];
let changed = true; // the sources must be fetched again
let source, summary, detail;

// versionOfDetail changes whenever the detail may have. A large call that has its response is not fetched again for other traffic.
function versionOfDetail(id) {
  const parts = detail?.parts ?? [];
  const settled = parts.some(({ size }) => size > largeMessage) && parts.some(({ title }) => title === "Response");
  return JSON.stringify([id, settled ? [summary.findings, summary.effects] : summary?.events]);
}

// load fetches what the address asks for. Of a source that has gone, the page keeps what it has.
async function load() {
  if (changed) {
    changed = false;
    known = await get("sources");
  }
  const before = source && versionOfDetail(source.id);
  const chosen = choose(known);
  const now = route();
  if (chosen && !chosen.gone) {
    summary = await get(`sources/${chosen.id}`, { session: now.session ?? "" });
    const stale = before !== versionOfDetail(chosen.id);
    if (now.seq && (stale || detail?.seq !== Number(now.seq))) detail = await getDetail(now);
  }
  if (detail?.seq !== Number(now.seq)) detail = undefined;
  source = chosen;
  return now;
}

function show({ seq }) {
  showSources(known, source?.id);
  $("welcome").hidden = known.length > 0 || Boolean(source);
  $("missing").hidden = known.length === 0 || Boolean(source);
  $("source").hidden = !source;
  if (!source) return;
  const lacksEvent = seq && !detail && !summary.loading && !source.gone;
  showHeading(source, lacksEvent ? { ...summary, problem: `This recording has no event ${seq}.` } : summary);
  showNotice(source, summary, known);
  showAccount(source, summary);
  showFaults(source);
  showHeld(source);
  showToolbar(summary);
  showFindings(source, summary);
  showTools(source, summary);
  followSource(source);
  showDetail(source, detail);
  showTraffic(source, summary, detail);
}

const update = serially(async () => {
  const loaded = await load();
  await released();
  if (loaded.source !== route().source || loaded.seq !== route().seq || loaded.session !== route().session) return; // the change of address brings another update
  keepFocus(() => show(loaded));
  if (source && summary.loading) update();
});

addEventListener("hashchange", update);
addEventListener("unhandledrejection", (event) => toast(event.reason.message, true));
for (const action of ["input", "mousedown", "hashchange"]) addEventListener(action, dismissError, true);
bindKeys(() => summary?.findings ?? []);
watch(() => {
  changed = true;
  update();
}, (connected) => {
  if (connected) dismissError();
  $("offline").hidden = connected;
  document.body.classList.toggle("offline", !connected);
});
