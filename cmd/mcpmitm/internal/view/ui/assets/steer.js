// Adding and removing the faults of a running proxy.

import { get, send } from "./api.js";
import { $, fill, h, toast } from "./dom.js";
import { route } from "./route.js";

const shortcuts = ["timeout", "delay by=2s", "duplicate", "wrong-id", "error", "hold"];
const catalogue = await get("faults");
const nameOf = (spec) => spec.split(" ")[0];

async function add(id, spec) {
  await send("POST", `sources/${id}/faults`, { spec });
  toast(`Added ${spec}`);
}

// drawAgain offers to break the next message that the selector matches.
export function drawAgain(source, like) {
  const spec = (fault) => `${fault} ${like.selector} times=1`;
  const compose = ({ target }) => {
    $("spec").value = spec(target.value);
    $("spec").focus();
    $("spec").setSelectionRange(target.value.length, target.value.length);
    target.value = "";
  };
  const fitting = catalogue.filter(({ needsCall }) => like.answered || !needsCall);
  const offered = shortcuts.filter((fault) => fitting.some(({ name }) => name === nameOf(fault)));
  return h("section.again",
    h("h3", `Do this to the next ${like.answered ? "call" : "message"} like this one`),
    offered.map((fault) => {
      const name = nameOf(fault);
      return h("button", { "data-fault": name, title: spec(fault), onclick: () => add(source.id, spec(fault)) }, name);
    }),
    h("select", { onchange: compose, "aria-label": "Another fault" },
      h("option", { value: "" }, "more…"),
      catalogue.map(({ name, summary }) => h("option", { value: name, title: summary }, name))));
}

export function showFaults(source) {
  $("steer").hidden = !source.steered;
  fill($("faults"), [source.id, source.faults], () =>
    source.faults?.map((fault) =>
      h("span.chip",
        h("code", fault.spec),
        h("span.dim", fault.fired ? `fired ${fault.fired}×` : "waiting"),
        h("button.plain", { "aria-label": `Remove ${fault.spec}`, onclick: () => send("DELETE", `sources/${source.id}/faults/${fault.id}`) }, "✕"))));
}

$("catalogue").append(...catalogue.map(({ name, summary }) => h("option", { value: name }, summary)));
$("add-fault").addEventListener("submit", async (event) => {
  event.preventDefault();
  await add(route().source, $("spec").value);
  $("spec").value = "";
});
