// The pane for the selected message: the whole call that it belongs to.

import { $, copy, fill, h, keep } from "./dom.js";
import { drawFinding } from "./findings.js";
import { size } from "./format.js";
import { drawBody } from "./json.js";
import { copyAsCall, openCall } from "./resend.js";
import { drawMessage } from "./result.js";
import { go, linkToEvent } from "./route.js";
import { drawTag } from "./sequence.js";
import { drawAgain } from "./steer.js";

const rewritten = (part) => part.deliveries?.some((delivery) => delivery.body);

const copyButton = (body, what) => h("button.plain", { onclick: () => copy(body.text, what) }, "Copy");

const drawVersion = (title, body, other) =>
  h("div.version", h("h4", title, body && copyButton(body, "that version")), body ? drawBody(body, other) : h("p.dim", "As sent."));

function drawVersions({ body, deliveries }) {
  return h("div.versions",
    drawVersion("Sent", body, deliveries.find((delivery) => delivery.body).body),
    deliveries.map((delivery) => drawVersion(delivery.title, delivery.body, body)));
}

function drawPart(part) {
  const delivered = part.deliveries?.find(({ current }) => current)?.body;
  const versions = rewritten(part) ? part.deliveries.length : 0;
  return h(part.current ? "section.card.current" : "section.card",
    h("header",
      h("h3", h("a", { href: linkToEvent(part.seq), title: `event ${part.seq}` }, part.title)),
      h("span.dim", [part.route, part.size && size(part.size)].filter(Boolean).join(" · ")),
      delivered ? copyButton(delivered, "the message as it was delivered") : copyButton(part.body, "the message"),
      part.tags && h("div.tags", part.tags.map(drawTag))),
    keep([part.seq, part.body.text, versions], () => (versions ? drawVersions(part) : drawMessage(part.body))),
    part.heads?.map((head) => keep([part.seq, head], () => h("details", h("summary", head.title), h("pre", head.lines.join("\n"))))));
}

const drawActions = (source, seq) =>
  h("section.actions",
    h("button", { onclick: () => openCall({ seq }) }, source.steered ? "Edit and resend…" : "Edit…"),
    h("button", { onclick: () => copyAsCall(seq) }, "Copy as ", h("code", "mcpmitm call")));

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
    detail.request && drawActions(source, detail.request),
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
