// The list of running proxies and past recordings, and the heading of the one that is open.

import { $, fill, h } from "./dom.js";
import { count, size, when } from "./format.js";

function drawSource(source, current) {
  const facts = [source.started && when(source.started), source.command !== "proxy" && source.command, !source.live && size(source.size)];
  return h(source.live ? "a.live" : "a", { href: `#source=${source.id}`, title: source.file, "aria-current": source.id === current },
    h("b", source.name),
    h("small", facts.filter(Boolean).join(" · ")));
}

export function showSources(sources, current) {
  const group = (title, live) => {
    const members = sources.filter((source) => source.live === live);
    return [h("h2", title), members.length ? members.map((source) => drawSource(source, current)) : h("p.dim", "None")];
  };
  const shown = sources.map(({ id, live, name, size }) => [id, name, live || size]);
  fill($("sources"), [shown, current], () => [group("Running", true), group("Recordings", false)]);
}

export function showHeading(source, summary) {
  document.title = `${source.name} · mcpmitm`;
  $("name").textContent = source.name;
  $("target").textContent = $("target").title = source.target;
  $("status").textContent = summary.loading ? "reading…" : source.live ? "live" : summary.ended ? "recorded" : "unfinished";
  $("status").classList.toggle("good", source.live);
  $("counts").textContent = [count(summary.messages, "message"), summary.firings && count(summary.firings, "fault")].filter(Boolean).join(" · ");
  $("problem").hidden = !summary.problem;
  $("problem").textContent = summary.problem ?? "";
}

$("menu").addEventListener("click", (event) => {
  event.stopPropagation();
  document.body.classList.add("menu");
});
document.addEventListener("click", () => document.body.classList.remove("menu"));
