// Messages that a hold fault has stopped: release, edit or drop them.

import { get, send, serially } from "./api.js";
import { $, fill, h, keep, toast } from "./dom.js";
import { age } from "./format.js";
import { explainJSON } from "./syntax.js";
import { follow } from "./traffic.js";

const drafts = new Map(); // the edits that have not been sent, by their message's key
let source; // as last shown
let editing; // {key, path, original}

// A proxy that records to the same file as an earlier one has its id, and counts its messages from 1 again.
const keyOf = (held) => `${source.id} ${held.id} ${held.since}`;
const isStillHeld = () => source.held?.some((held) => keyOf(held) === editing.key);

async function release(path, change, done) {
  await send("POST", path, change);
  toast(done);
  follow();
}

async function edit(key, path) {
  const field = $("edited");
  field.value = (await get(path)).message;
  editing = { key, path, original: field.value }; // as the field has it, which is with other line endings
  field.value = drafts.get(key) ?? field.value;
  field.setSelectionRange(0, 0);
  $("editor").showModal();
  describeEdit();
}

const describeEdit = serially(async () => {
  const changed = $("edited").value !== editing.original;
  const mistake = changed && (await explainJSON($("edited").value));
  $("editor-note").textContent = isStillHeld() ? (mistake?.message ?? "") : "This message is no longer held.";
  $("editor-release").disabled = !isStillHeld();
  $("editor-revert").hidden = !changed;
});

function noteEdit() {
  if ($("edited").value === editing.original) drafts.delete(editing.key);
  else drafts.set(editing.key, $("edited").value);
  describeEdit();
  showHeld(source);
}

async function releaseEdited(event) {
  event.preventDefault();
  const { key, path, original } = editing;
  const edited = $("edited").value === original ? undefined : $("edited").value;
  if (edited?.trim() === "") throw new Error("The message is empty. Use Drop to send nothing.");
  const mistake = edited && (await explainJSON(edited));
  if (mistake) {
    $("edited").setSelectionRange(mistake.offset, mistake.offset + 1);
    $("edited").focus();
    return;
  }
  await release(path, { edited }, edited ? "Released as edited" : "Released");
  drafts.delete(key);
  $("editor").close();
}

function drawHeld(held) {
  const key = keyOf(held);
  const path = `sources/${source.id}/held/${held.id}`;
  const drafted = drafts.has(key);
  const button = (action, text, onclick) => {
    const element = keep([key, action], () => h(action === "release" ? "button.primary" : "button", { onclick }));
    element.textContent = text; // a button that stays can keep the focus
    return element;
  };
  return h("div",
    h("span.tag.fault", "held ", h("time", { datetime: held.since }, age(held.since))),
    h("b", held.title),
    h("span.dim", held.session),
    held.caller && h("span.tag.failed", `the caller has ${held.caller}`),
    h("code.dim", held.preview),
    h("div.buttons",
      button("edit", drafted ? "Edit the draft…" : "Edit…", () => edit(key, path)),
      button("drop", "Drop", () => release(path, { drop: true }, "Dropped")),
      button("release", drafted ? "Release unedited" : "Release", () => release(path, {}, "Released"))));
}

export function showHeld(shown) {
  source = shown;
  fill($("held"), [source.id, source.held, [...drafts.keys()]], () => source.held?.map(drawHeld));
  if ($("editor").open && $("editor-release").disabled === Boolean(isStillHeld())) describeEdit();
}

setInterval(() => {
  for (const time of $("held").querySelectorAll("time")) time.textContent = age(time.dateTime);
}, 1000);
$("edited").addEventListener("input", noteEdit);
$("editor-revert").addEventListener("click", () => {
  $("edited").value = editing.original;
  $("edited").focus();
  noteEdit();
});
$("editor-cancel").addEventListener("click", () => $("editor").close());
$("editor").addEventListener("submit", releaseEdited);
