// Adding and removing the faults of a running proxy.

import { get, send } from "./api.js";
import { earlierRun } from "./choice.js";
import { $, fill, h, keep, toast } from "./dom.js";
import { follow } from "./traffic.js";

const shortcuts = ["timeout", "delay by=2s", "duplicate", "wrong-id", "error", "hold"];
const catalogue = await get("faults");
const nameOf = (spec) => spec.split(" ")[0];
let shown; // the source that the field is under, and so the one that its fault is for

async function add(source, spec) {
  const added = await send("POST", `sources/${source.id}/faults`, { spec });
  toast(added.warning ? `Added to ${source.name}, but ${added.warning}` : `Added ${spec} to ${source.name}`, Boolean(added.warning));
  follow(); // what the fault does comes at the end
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
      return h("button", { "data-fault": name, title: spec(fault), onclick: () => add(source, spec(fault)) }, name);
    }),
    h("select", { onchange: compose, "aria-label": "Another fault" },
      h("option", { value: "" }, "more…"),
      catalogue.map(({ name, summary }) => h("option", { value: name, title: summary }, name))));
}

function drawChip(source, { id, spec, fired, warning, corrected }) {
  const remove = () => send("DELETE", `sources/${source.id}/faults/${id}`);
  const correct = () => add(source, corrected).then(remove);
  return h(warning ? "span.chip.doubted" : "span.chip",
    h("code", { title: spec }, spec),
    h("span.dim", { title: warning }, warning ?? (fired ? `fired ${fired}×` : "waiting")),
    corrected && keep([source.id, id, corrected], () => h("button", { title: corrected, onclick: correct }, "Correct it")),
    keep([source.id, id], () => h("button.plain", { "aria-label": `Remove ${spec}`, onclick: remove }, "✕")));
}

export function showFaults(source) {
  if (shown && ![source.id, earlierRun()].includes(shown.id)) {
    $("spec").value = "";
    $("spec").blur();
  }
  shown = source;
  // A field that vanished in mid-word would turn the rest of the word into shortcuts.
  $("steer").hidden = !source.steered && !$("spec").value && document.activeElement !== $("spec");
  fill($("faults"), [source.id, source.faults], () => source.faults?.map((fault) => drawChip(source, fault)));
}

$("catalogue").append(...catalogue.map(({ name, summary }) => h("option", { value: name }, summary)));
$("add-fault").addEventListener("submit", async (event) => {
  event.preventDefault();
  const spec = $("spec").value;
  if (!shown.steered) throw new Error(`${shown.name} ${shown.live ? "does not answer" : "is not running"}, so the fault was not added.`);
  await add(shown, spec);
  if ($("spec").value === spec) $("spec").value = "";
});
