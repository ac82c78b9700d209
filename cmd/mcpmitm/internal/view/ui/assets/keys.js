// The keyboard. One table gives both the bindings and their help.

import { getDetail } from "./api.js";
import { $, h } from "./dom.js";
import { go, linkToEvent, noFilters, route } from "./route.js";
import { toggleTheme } from "./theme.js";

const names = { ArrowDown: "↓", ArrowUp: "↑", PageDown: "PgDn", PageUp: "PgUp", Escape: "Esc" };

// bindKeys takes the list, and a function that returns the findings.
export function bindKeys(list, findings) {
  const select = (row) => {
    if (!row) return;
    list.select(row.seq); // at once, since the next key may come before the address has changed
    go({ seq: row.seq });
  };
  const jump = (seq) => seq && location.replace(linkToEvent(seq));
  // The pane may still show the row before, so this asks for itself.
  const partner = async () => route().seq && jump((await getDetail(route()))?.partner);
  const finding = (step) => {
    const places = findings().map((f) => f.seq).sort((a, b) => step * (a - b));
    jump(places.find((seq) => step * (seq - route().seq) > 0) ?? places[0]);
  };
  const bindings = [
    [["j", "ArrowDown"], "next row", () => select(list.neighbour(1))],
    [["k", "ArrowUp"], "previous row", () => select(list.neighbour(-1))],
    [["PageDown"], "20 rows down", () => select(list.neighbour(20))],
    [["PageUp"], "20 rows up", () => select(list.neighbour(-20))],
    [["g", "Home"], "first row", async () => select(await list.edge(false))],
    [["G", "End"], "last row", async () => select(await list.edge(true))],
    [["p"], "from a request to its response, and back", partner],
    [["n"], "next finding", () => finding(1)],
    [["N"], "previous finding", () => finding(-1)],
    [["l"], "follow live traffic", () => list.follow()],
    [["/"], "search", () => ($("q").focus(), $("q").select())],
    [["a"], "add a fault", () => $("spec").focus()],
    [["1"], "sequence", () => go({ view: "" })],
    [["2"], "waterfall", () => go({ view: "waterfall" })],
    [["3"], "findings", () => go({ view: "findings" })],
    [["Escape"], "close the message, then clear the filters", () => go(route().seq ? { seq: "" } : noFilters)],
    [["t"], "light or dark", toggleTheme],
    [["?"], "this list", () => $("help").togglePopover()],
  ];
  for (const [keys, help] of bindings) $("keys").append(h("dt", keys.map((key) => h("kbd", names[key] ?? key))), h("dd", help));

  document.addEventListener("keydown", (event) => {
    const escape = event.key === "Escape";
    if (event.ctrlKey || event.metaKey || event.altKey || $("editor").open || (escape && $("help").matches(":popover-open"))) return;
    if (event.target.matches("input, select")) {
      if (escape || (event.key === "Enter" && event.target === $("q"))) $("list").focus();
      return;
    }
    const binding = bindings.find(([keys]) => keys.includes(event.key));
    if (!binding) return;
    event.preventDefault();
    binding[2]();
  });
}
