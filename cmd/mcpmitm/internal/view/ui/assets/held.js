// Messages that a hold fault has stopped: release, edit or drop them.

import { get, send } from "./api.js";
import { $, fill, h } from "./dom.js";

let editing; // {path, message}

async function edit(path) {
  editing = { path, message: (await get(path)).message };
  $("edited").value = editing.message;
  describeEdit();
  $("editor").showModal();
}

function describeEdit() {
  try {
    JSON.parse($("edited").value);
    $("editor-note").textContent = "";
  } catch {
    $("editor-note").textContent = "This is not valid JSON.";
  }
}

export function showHeld(source) {
  fill($("held"), [source.id, source.held], () =>
    source.held?.map((held) => {
      const path = `sources/${source.id}/held/${held.id}`;
      return h("div",
        h("span.tag.fault", "held"),
        h("b", held.title),
        h("code.dim", held.preview),
        h("button", { "data-action": "edit", onclick: () => edit(path) }, "Edit…"),
        h("button", { "data-action": "drop", onclick: () => send("POST", path, { drop: true }) }, "Drop"),
        h("button.primary", { "data-action": "release", onclick: () => send("POST", path, {}) }, "Release"));
    }));
}

$("edited").addEventListener("input", describeEdit);
$("editor-cancel").addEventListener("click", () => $("editor").close());
$("editor").addEventListener("submit", async (event) => {
  event.preventDefault();
  const edited = $("edited").value;
  if (edited.trim() === "") throw new Error("The message is empty. Use Drop to send nothing.");
  await send("POST", editing.path, edited === editing.message ? {} : { edited });
  $("editor").close();
});
