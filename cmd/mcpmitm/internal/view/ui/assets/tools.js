// @ts-check
// The server's tools: what each costs, what hosts make of it, and how its calls went.

import { get, serially } from "./api.js";
import { released } from "./clicks.js";
import { $, fill, h, keep } from "./dom.js";
import { count, duration, size } from "./format.js";
import { drawBody, drawText } from "./json.js";
import { openCall } from "./resend.js";
import { fold } from "./result.js";
import { link, linkToEvent, noFilters, route } from "./route.js";
import { describeParameter, innerName, parametersOf } from "./schema.js";

/** @import {Shown} from "./choice.js" */
/** @import {Property} from "./schema.js" */
/** @typedef {[heading: string, value: (tool: api.Tool) => number | undefined, write: (value: number) => string]} Column */

// Each column has its heading, the value that it sorts by, and how that is written.
/** @type {Column[]} */
const columns = [
  ["size", ({ bytes }) => bytes, size],
  ["tokens", ({ tokens }) => tokens, String],
  ["calls", ({ use }) => use.calls, String],
  ["errors", ({ use }) => use.errors + use.unanswered, String],
  ["median", ({ use }) => (use.answered > 0 ? use.median : undefined), duration],
  ["slowest", ({ use }) => (use.answered > 0 ? use.slowest : undefined), duration],
];
/** @type {Set<string>} */
const opened = new Set(); // the names of the tools that are unfolded
/** @type {Shown} */
let source;
let events = 0;
/** @type {{key: string, listing: api.Tools} | undefined} */
let loaded;
/** @type {Column | undefined} */
let sortedBy; // undefined for the server's order

/** @type {(problem: api.Problem) => HTMLElement} */
const drawProblem = (problem) =>
  h("p.advice",
    h(problem.common ? "span.tag" : "span.tag.fault", problem.outcome), ` ${problem.message}. `, h("span.dim", `To mend it: ${problem.hint}`));

/** @type {(name: string, parameter: Property) => HTMLElement[]} */
const drawParameter = (name, parameter) =>
  [h("dt", h("code", name)), h("dd", h("span.dim", describeParameter(parameter)), " ", parameter.description)];

/** @type {(tool: Omit<api.Tool, "use">) => HTMLElement} */
function drawDefinition(tool) {
  const { description } = JSON.parse(tool.definition) ?? {};
  const problems = tool.problems ?? [];
  const usual = problems.filter(({ common }) => common);
  return h("div",
    typeof description === "string" && h("p.description", drawText(description, "raw")),
    h("dl", parametersOf(tool.definition).map((outer) => [
      drawParameter(outer.name, outer),
      outer.inner.map((inner) => drawParameter(innerName(outer, inner), inner)),
    ])),
    problems.filter(({ common }) => !common).map(drawProblem),
    usual.length > 0 && fold("Advice that applies to nearly every server", () => h("div", usual.map(drawProblem))),
    fold("Definition as JSON", () => drawBody({ text: tool.definition, json: true })));
}

/** @type {(tool: string) => string} */
const linkToCalls = (tool) => link({ ...noFilters, session: route().session, view: "waterfall", tool, seq: "" });

/** @type {(tool: api.Tool) => HTMLElement} */
const drawInside = ({ use, ...tool }) =>
  h("div.inside",
    tool.definition ? keep(tool, () => drawDefinition(tool)) : h("p.dim", "The client called it, but the latest list does not have it."),
    h("footer",
      h("button", { onclick: () => openCall({ tool: tool.name, session: route().session ?? "" }) }, "New call…"),
      use.calls > 0 && h("a", { href: linkToCalls(tool.name) }, `Show ${count(use.calls, "call")}`),
      h("span.dim", [use.errors && `${use.errors} failed`, use.unanswered && `${use.unanswered} given up or lost`].filter(Boolean).join(", "))));

/** @type {(tool: api.Tool) => HTMLElement} */
function drawTool(tool) {
  const open = opened.has(tool.name);
  const advice = tool.problems?.filter(({ common }) => !common).length ?? 0;
  const toggle = () => {
    if (!opened.delete(tool.name)) opened.add(tool.name);
    draw();
  };
  const name = keep([tool.index, tool.name, tool.hints, advice], () =>
    h("button.plain", { onclick: toggle },
      h("code", tool.name),
      !tool.definition && h("span.tag.failed", "not listed"),
      advice > 0 && h("span.tag.fault", `advice ${advice}`),
      h("small", tool.hints?.join(", "))));
  name.ariaExpanded = String(open);
  /** @type {(column: Column) => HTMLElement} */
  const cell = ([heading, value, write]) => {
    const amount = value(tool);
    return amount ? h(`span.${heading}`, write(amount)) : h(`span.${heading}.none`, "–");
  };
  return h("section.tool", h("div.cells", name, columns.map(cell)), open && drawInside(tool));
}

/** @type {(column: Column) => HTMLElement} */
function drawHeading(column) {
  const sort = () => {
    sortedBy = sortedBy === column ? undefined : column;
    draw();
  };
  const button = keep(column[0], () => h(`button.plain.${column[0]}`, { onclick: sort, title: "Sort, the largest first" }, column[0]));
  button.ariaPressed = String(sortedBy === column);
  return button;
}

/** @type {(listing: api.Tools) => HTMLElement} */
function drawTotal({ tools, seq, partial }) {
  if (!seq) return h("p.dim", "No list of tools was recorded.");
  /** @type {(field: "bytes" | "tokens") => number} */
  const sum = (field) => tools.reduce((total, tool) => total + tool[field], 0);
  const listed = tools.filter(({ definition }) => definition).length;
  return h("p",
    h("a", { href: linkToEvent(seq) }, partial ? "A part of the latest list" : "The latest list"),
    ` has ${count(listed, "tool")}: ${size(sum("bytes"))}, about ${count(sum("tokens"), "token")} for a model.`);
}

function draw() {
  if (!loaded) return;
  const { key, listing } = loaded;
  const { q = "", tool: only } = route();
  /** @type {(tool: api.Tool) => boolean} */
  const matches = (tool) => (!only || tool.name === only) && `${tool.name}\n${tool.definition}`.toLowerCase().includes(q.toLowerCase());
  const shown = listing.tools.filter(matches);
  const value = sortedBy?.[1];
  if (value) shown.sort((a, b) => (value(b) ?? 0) - (value(a) ?? 0));
  fill($("tools"), [key, q, only, sortedBy?.[0], [...opened]], () => [
    drawTotal(listing),
    listing.problems.map(drawProblem),
    shown.length > 0 && h("header.cells", h("span", "tool"), columns.map(drawHeading)),
    shown.map(drawTool),
    shown.length === 0 && listing.tools.length > 0 && h("p.empty", "No tool matches. Esc clears the filters."),
  ]);
}

const update = serially(async () => {
  const session = route().session ?? "";
  const key = JSON.stringify([source.id, session, events]);
  if (key !== loaded?.key && !source.gone) loaded = { key, listing: await get(`sources/${source.id}/tools`, { session }) };
  await released();
  draw();
});

/** @type {(shown: Shown, summary: api.Summary) => void} */
export function showTools(shown, summary) {
  source = shown;
  events = summary.events;
  $("tools").hidden = route().view !== "tools";
  if (!$("tools").hidden) update();
}
