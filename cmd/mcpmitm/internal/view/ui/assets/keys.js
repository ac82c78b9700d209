// The keyboard and the focus. One table gives both the bindings and their help.

import { getDetail } from "./api.js";
import { $, h } from "./dom.js";
import { toggleWidth } from "./pane.js";
import { copyAsCall, openCall } from "./resend.js";
import { go, noFilters, route, toEvent } from "./route.js";
import { isMenuOpen, showMenu } from "./sources.js";
import { toggleTheme } from "./theme.js";
import { follow, list, overview } from "./traffic.js";

const names = { ArrowDown: "↓", ArrowUp: "↑", PageDown: "PgDn", PageUp: "PgUp", Escape: "Esc" };
const page = 20; // rows
const lineHeight = 40;

const view = () => $("stage").querySelector(":scope > [tabindex]:not([hidden])");

// keepFocus runs a redraw, and gives the focus to the view if what had it has been hidden.
export function keepFocus(redraw) {
  const focused = document.activeElement;
  redraw();
  if (focused.isConnected && !focused.checkVisibility()) view()?.focus();
}

async function moveInList(steps) {
  const row = Number.isFinite(steps) ? list.neighbour(steps) : await list.edge(steps > 0);
  if (!row) return;
  list.select(row.seq); // at once, since the next key may come before the address has changed
  go({ seq: row.seq }, "stepping");
}

function moveInSources(steps) {
  const links = [...$("sources").querySelectorAll("a")];
  links[Math.max(0, Math.min(links.length - 1, links.indexOf(document.activeElement) + steps))]?.focus();
}

function scroll(pane, steps) {
  const distances = { 1: lineHeight, [page]: 0.8 * pane.clientHeight, Infinity: pane.scrollHeight };
  pane.scrollBy(0, Math.sign(steps) * distances[Math.abs(steps)]);
}

// move acts on the pane that has the focus, or else on the view.
function move(steps) {
  const focused = document.activeElement;
  if (isMenuOpen() || $("sources").querySelector(":focus-visible")) return moveInSources(steps);
  const pane = focused.closest("#detail") ?? view();
  if (!pane) return;
  if (!pane.contains(focused)) pane.focus();
  return pane === $("list") ? moveInList(steps) : scroll(pane, steps);
}

function back() {
  if (isMenuOpen()) showMenu(false);
  else go(route().seq && list.total > 0 ? { seq: "" } : { ...noFilters, seq: "" });
}

// leaveField handles Esc and Enter in a field.
function leaveField(event) {
  const inSearch = event.target === $("q");
  if (event.key !== "Escape" && !(event.key === "Enter" && inSearch)) return;
  event.preventDefault();
  if (event.key === "Escape" && inSearch) go({ q: "" });
  view()?.focus();
}

// bindKeys takes a function that returns the findings.
export function bindKeys(findings) {
  const jump = (seq) => seq && go(toEvent(seq));
  // The pane may still show the row before, so this asks for itself.
  const partner = async () => route().seq && jump((await getDetail(route()))?.partner);
  const withRequest = (act) => async () => {
    const request = route().seq && (await getDetail(route()))?.request;
    if (request) await act(request);
  };
  const toNext = (seqs, step) => {
    const places = seqs.toSorted((a, b) => step * (a - b));
    jump(places.find((seq) => step * (seq - route().seq) > 0) ?? places[0]);
  };
  const finding = (step) => toNext(findings().map((f) => f.seq), step);
  const otherPane = () => ($("detail").hidden || $("detail").contains(document.activeElement) ? view() : $("detail"))?.focus();
  const bindings = [
    [["j", "ArrowDown"], "down, in what has the focus", () => move(1)],
    [["k", "ArrowUp"], "up", () => move(-1)],
    [["PageDown"], "a page down", () => move(page)],
    [["PageUp"], "a page up", () => move(-page)],
    [["g", "Home"], "to the start", () => move(-Infinity)],
    [["G", "End"], "to the end", () => move(Infinity)],
    [["m"], "focus the message, and back", otherPane],
    [["p"], "from a request to its response, and back", partner],
    [["w"], "widen the message, and back", toggleWidth],
    [["e"], "edit the call, to resend it", withRequest((seq) => openCall({ seq }))],
    [["c"], "copy the call as a command", withRequest(copyAsCall)],
    [["n"], "next finding", () => finding(1)],
    [["N"], "previous finding", () => finding(-1)],
    [["]"], "next mark in the overview", () => toNext(overview.troubles, 1)],
    [["["], "previous mark", () => toNext(overview.troubles, -1)],
    [["l"], "follow live traffic", follow],
    [["/"], "search", () => ($("q").focus(), $("q").select())],
    [["a"], "add a fault", () => $("spec").focus()],
    [["1"], "sequence", () => go({ view: "" })],
    [["2"], "waterfall", () => go({ view: "waterfall" })],
    [["3"], "findings", () => go({ view: "findings" })],
    [["4"], "tools", () => go({ view: "tools" })],
    [["Escape"], "close the message, then clear the filters", back],
    [["t"], "light or dark", toggleTheme],
    [["?"], "this list", () => $("help").togglePopover()],
  ];
  for (const [keys, help] of bindings) $("keys").append(h("dt", keys.map((key) => h("kbd", names[key] ?? key))), h("dd", help));

  document.addEventListener("keydown", (event) => {
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
    if (event.key === "Escape" && $("help").matches(":popover-open")) return;
    if (event.target.matches("input, select, textarea")) return leaveField(event);
    const binding = bindings.find(([keys]) => keys.includes(event.key));
    if (!binding) return;
    event.preventDefault();
    binding[2]();
  });
}
