// The pane for the selected message: the whole call that it belongs to.

import { $, copy, fill, h } from "./dom.js";
import { drawFinding } from "./findings.js";
import { size } from "./format.js";
import { drawBody } from "./json.js";
import { go, linkToEvent } from "./route.js";
import { drawTag } from "./sequence.js";
import { drawAgain } from "./steer.js";

const rewritten = (part) => part.deliveries?.some((delivery) => delivery.body);

function drawVersions(part) {
  if (!rewritten(part)) return drawBody(part.body);
  return h("div.versions",
    h("div.version", h("h4", "Sent"), drawBody(part.body, part.deliveries.find((delivery) => delivery.body).body)),
    part.deliveries.map((delivery) =>
      h("div.version", h("h4", delivery.title), delivery.body ? drawBody(delivery.body, part.body) : h("p.dim", "As sent."))));
}

const drawPart = (part) =>
  h(part.current ? "section.card.current" : "section.card",
    h("header",
      h("h3", h("a", { href: linkToEvent(part.seq), title: `event ${part.seq}` }, part.title)),
      h("span.dim", [part.route, part.size && size(part.size)].filter(Boolean).join(" · ")),
      h("button.plain", { onclick: () => copy(part.body.text, "the message") }, "Copy"),
      part.tags && h("div.tags", part.tags.map(drawTag))),
    drawVersions(part),
    part.heads?.map((head) => h("details", h("summary", head.title), h("pre", head.lines.join("\n")))));

export function showDetail(source, detail) {
  const pane = $("detail");
  pane.hidden = !detail;
  if (!detail) return;
  pane.classList.toggle("wide", detail.parts.some(rewritten));
  fill(pane, [source.id, source.steered, detail], () => [
    h("header",
      h("h2", detail.title),
      h("button.plain", { onclick: () => copy(location.href, "the link") }, "Copy link"),
      h("button.plain", { onclick: () => go({ seq: "" }), "aria-label": "Close" }, "✕")),
    h("div",
      detail.findings?.map(drawFinding),
      detail.parts.map(drawPart),
      detail.stderr && h("section.card", h("header", h("h3", "stderr around this call")), h("pre", detail.stderr.join("\n")))),
    source.steered && detail.like && drawAgain(source, detail.like),
  ]);
  if (pane.dataset.seq === String(detail.seq)) return;
  pane.dataset.seq = detail.seq;
  pane.scrollTop = 0;
  if (!detail.findings) pane.querySelector(".current")?.scrollIntoView({ block: "nearest" });
}
