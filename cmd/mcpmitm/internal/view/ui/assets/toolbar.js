// The choice of view, the search and the filters.

import { $, fill, h } from "./dom.js";
import { go, route } from "./route.js";

const choices = ["session", "method", "tool"];
const naturally = new Intl.Collator("en", { numeric: true }).compare; // s2 comes before s10

export function showToolbar(summary) {
  const now = route();
  for (const tab of $("tabs").children) tab.ariaPressed = tab.dataset.view === (now.view ?? "");
  for (const toggle of $("toggles").children) toggle.ariaPressed = Boolean(now[toggle.dataset.filter]);
  $("toggles").querySelector("[data-filter=http]").hidden = !summary.http;
  if ($("q").value !== (now.q ?? "")) $("q").value = now.q ?? "";
  for (const name of choices) {
    const values = [...new Set([...(summary[`${name}s`] ?? []), now[name]])].filter(Boolean).sort(naturally);
    const outcomes = new Map(Object.entries((name === "session" && summary.troubled) || {}));
    const option = (value) => h("option", { value }, value, outcomes.has(value) && ` (${outcomes.get(value)})`);
    fill($(name), [values, [...outcomes]], () => [h("option", { value: "" }, `All ${name}s`), values.map(option)]);
    $(name).value = now[name] ?? "";
    $(name).hidden = values.length < 2 && !now[name];
    $(name).classList.toggle("set", Boolean(now[name]));
  }
}

// A filter that the view has no use for leads back to the traffic.
function filter(changes, gesture) {
  const { view } = route();
  const unused = view === "findings" || (view === "tools" && !["q", "session", "tool"].some((name) => name in changes));
  go({ ...changes, ...(unused && { view: "" }) }, gesture);
}

for (const tab of $("tabs").children) tab.addEventListener("click", () => go({ view: tab.dataset.view }));
for (const toggle of $("toggles").children) {
  const name = toggle.dataset.filter;
  toggle.addEventListener("click", () => filter({ [name]: route()[name] ? "" : "1" }));
}
for (const name of choices) $(name).addEventListener("change", () => filter({ [name]: $(name).value }));
$("q").addEventListener("input", () => filter({ q: $("q").value }, "typing"));
