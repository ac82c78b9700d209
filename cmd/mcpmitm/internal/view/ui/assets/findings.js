// Findings, as cards that link to where they happened, and what the faults did.

import { $, fill, h, keep } from "./dom.js";
import { linkToEvent, route } from "./route.js";
import { drawTag } from "./sequence.js";

export const drawFinding = (finding) =>
  h(`article.finding.${finding.severity === "error" ? "error" : "warning"}`,
    h("header",
      h(`span.tag.${finding.severity === "error" ? "error" : "warning"}`, finding.severity),
      h("code", finding.id),
      h("span.dim", [finding.side, finding.session, finding.count > 1 && `${finding.count} times`].filter(Boolean).join(" · "))),
    h("p", finding.message),
    finding.hint && h("p.dim", `To fix it: ${finding.hint}`),
    h("footer",
      finding.ends?.map((end) => h("a", { href: linkToEvent(end.seq) }, end.text)),
      finding.link?.startsWith("https://") && h("a", { href: finding.link, title: finding.rule, target: "_blank", rel: "noreferrer" }, "The rule ↗")));

const drawEffect = (effect) =>
  h("a.effect", { href: linkToEvent(effect.seq) }, h("code.dim", effect.clock), effect.faults.map(drawTag), h("code", effect.title), h("span", effect.text));

export function showFindings(source, { findings, effects }) {
  $("findings").hidden = route().view !== "findings";
  const badge = $("finding-count");
  badge.hidden = findings.length === 0;
  badge.textContent = findings.length;
  badge.className = `tag ${findings.some((finding) => finding.severity === "error") ? "error" : "warning"}`;
  fill($("findings"), [source.id, findings, effects], () => [
    findings.length
      ? findings.map((finding) => keep([source.id, finding], () => drawFinding(finding)))
      : h(effects.length ? "p.dim" : "p.empty", "No findings against the client or the server."),
    effects.length > 0 && h("h2", "What the latest faults did"),
    effects.map((effect) => keep([source.id, effect], () => drawEffect(effect))),
  ]);
}
