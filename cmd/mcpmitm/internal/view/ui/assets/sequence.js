// Rows of the sequence diagram. The server decides what each says; this only makes the elements.

import { h } from "./dom.js";

export const drawTag = (tag) => h(`span.tag.${tag.class}`, { title: tag.text }, tag.text);

export const drawSpan = (span) =>
  h(`div.span.${span.class ?? ""}`,
    span.title && h("span.title", span.title),
    span.id && h("span.id", span.id),
    span.tags?.map(drawTag),
    span.detail && h("span.detail", span.detail));

export const drawGutter = (row) => h("div.gutter", { title: `event ${row.seq}` }, h("span.clock", row.clock), h("span.session", row.session));

export const drawTook = ({ text, share, slowed }) =>
  h(slowed ? "div.took.slowed" : "div.took", text, share && h("i", { style: { width: `${share}%` } }));

const drawRow = (row) =>
  h(`div.row.${row.class}`, drawGutter(row), [row.model, row.left, row.right].filter(Boolean).map(drawSpan), drawTook(row.took));

// A row keeps its element, so that scrolling lays out only the rows that come into view.
export const drawSequence = (rows) => rows.map((row) => (row.element ??= drawRow(row)));
