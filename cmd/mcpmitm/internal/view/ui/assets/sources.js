// The list of running proxies and past recordings, and the heading of the one that is open.

import { drawOutcome } from "./account.js";
import { $, fill, h, keep } from "./dom.js";
import { count, size, when } from "./format.js";

function drawSource(source, current) {
  const facts = [source.started && when(source.started), source.command !== "proxy" && source.command, !source.live && size(source.size)];
  const title = [source.account?.text, source.file].filter(Boolean).join("\n");
  return h(source.live ? "a.live" : "a", { href: `#source=${source.id}`, title, "aria-current": source.id === current },
    h("b", source.name),
    h("small", source.account?.wrong && drawOutcome(source.account), facts.filter(Boolean).join(" · ")));
}

export function showSources(sources, current) {
  const facts = (source) => ({ ...source, size: source.live || source.size, faults: undefined, held: undefined });
  const draw = (source) => keep([facts(source), source.id === current], () => drawSource(source, current));
  const group = (title, live) => {
    const members = sources.filter((source) => source.live === live);
    return [h("h2", title), members.length ? members.map(draw) : h("p.dim", "None")];
  };
  const focused = $("sources").querySelector("a:focus");
  fill($("sources"), [sources.map(facts), current], () => [group("Running", true), group("Recordings", false)]);
  if (focused && !focused.isConnected) $("sources").querySelector(`a[href="${focused.hash}"]`)?.focus();
  const running = sources.filter((source) => source.live).length;
  $("running").textContent = running ? `${running} running` : "";
}

// statusOf returns a word on a source, and its tone.
function statusOf(source, summary) {
  if (source.gone) return [source.file ? "removed" : "ended", ""];
  if (summary.loading) return ["reading…", ""];
  if (source.live) return ["live", "good"];
  return summary.ended ? ["recorded", ""] : ["cut off", "failed"];
}

export function showHeading(source, summary) {
  document.title = `${source.name} · mcpmitm`;
  $("name").textContent = source.name;
  $("target").textContent = $("target").title = source.target;
  const [status, tone] = statusOf(source, summary);
  $("status").textContent = status;
  $("status").className = `tag ${tone}`;
  $("counts").textContent = [count(summary.messages, "message"), summary.firings && count(summary.firings, "fault")].filter(Boolean).join(" · ");
  $("problem").hidden = !summary.problem || Boolean(source.gone);
  $("problem").textContent = summary.problem ?? "";
}

export const isMenuOpen = () => document.body.classList.contains("menu");

// showMenu lays the list over the page, in a narrow window. Focus cannot go behind it.
export function showMenu(open) {
  if (open === isMenuOpen()) return;
  document.body.classList.toggle("menu", open);
  document.querySelector("main").inert = open;
  $("menu").ariaExpanded = open;
  (open ? $("sources").querySelector("[aria-current=true]") : $("menu"))?.focus();
}

document.addEventListener("click", ({ target }) => {
  if ($("menu").contains(target)) showMenu(true);
  else if (target.closest("#sources a") || !target.closest("#sidebar, #help")) showMenu(false);
});
matchMedia("(width < 1100px)").addEventListener("change", () => showMenu(false));
