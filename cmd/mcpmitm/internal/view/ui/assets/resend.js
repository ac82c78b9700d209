// @ts-check
// Working on a call: editing it, having a running proxy make it, and copying it as a command.

import { get, send } from "./api.js";
import { $, arrange, copy, fill, h } from "./dom.js";
import { drawFields } from "./fields.js";
import { duration } from "./format.js";
import { isJSON, saysTheSame } from "./json.js";
import { drawMessage } from "./result.js";
import { blankInput, parametersOf } from "./schema.js";
import { explainJSON } from "./syntax.js";

/** @import {Parameter} from "./schema.js" */
/** @typedef {{seq: number} | {tool: string, session: string}} Query a recorded request, or a new call */
/** @typedef {Partial<api.AnsweredCall> & {said?: string, failed?: boolean}} Answer the server's, or what is said in its place */
/**
 * @typedef {{
 *   draft: api.Draft, parameters: Parameter[], start: string, key: string, session: string, sourceName: string,
 *   earlier?: Answer, latest?: Answer, running?: AbortController,
 * }} Work
 */

/** @type {Map<string, string>} */
const edits = new Map(); // by the call that they began from, so that closing the dialog loses nothing
/** @type {api.Source} */
let source;
/** @type {Work} */
let work; // in the dialog

/** @type {(last: string) => string} */
const path = (last) => `sources/${source.id}/${last}`;

/** @type {(query: Query) => Promise<api.Draft>} */
async function getDraft(query) {
  /** @type {api.Draft | null} */
  const draft = await get(path("draft"), query);
  if (!draft) throw new Error("That is not a request to the server.");
  return draft;
}

/** @type {(draft: api.Draft) => Promise<void>} */
async function copyDraft(draft) {
  /** @type {api.CopiedCommand} */
  const { line, note } = await send("POST", path("command"), { ...draft, definition: "", recorded: undefined });
  await copy(line, `${line.length > 300 ? `${line.slice(0, 300)}…` : line}${note ? ` — ${note.trim()}` : ""}`);
}

/** @type {(seq: number) => Promise<void>} */
export const copyAsCall = async (seq) => copyDraft(await getDraft({ seq }));

const edited = () => ({ ...work.draft, input: $("resend-json").value });

/** @type {(text: string) => void} */
function setInput(text) {
  $("resend-json").value = text;
  edits.set(work.key, text);
}

/** @type {(asForm: boolean) => void} */
function showEditor(asForm) {
  const input = $("resend-json").value;
  const fits = isJSON(input) && input.trim().startsWith("{");
  const fields = asForm && fits ? drawFields(work.parameters, input, setInput) : [];
  arrange($("resend-fields"), fields);
  $("resend-json").hidden = fields.length > 0;
  $("resend-as-form").ariaPressed = String(fields.length > 0);
  $("resend-as-json").ariaPressed = String(fields.length === 0);
  /** @type {HTMLElement} */
  const first = $("resend-fields").querySelector("textarea, select") ?? $("resend-json");
  first.focus();
}

async function checkInput() {
  if (isJSON($("resend-json").value)) return;
  if (!$("resend-json").hidden) {
    const mistake = await explainJSON($("resend-json").value);
    if (!mistake) return;
    $("resend-json").focus();
    $("resend-json").setSelectionRange(mistake.offset, mistake.offset);
    throw new Error(mistake.message);
  }
  $("resend-form").reportValidity();
  throw new Error("A field does not hold JSON.");
}

/** @type {(title: string, answer?: Answer, other?: Answer, tag?: HTMLElement | false) => HTMLElement} */
function drawAnswer(title, answer, other, tag) {
  const { body, took = 0, failed, said = "There is none." } = answer ?? {};
  return h("section.card",
    h("header",
      h("h3", title),
      took > 0 && h("span.dim", duration(took)),
      body?.failed && h("span.tag.failed", "error"),
      tag,
      body && h("button.plain", { onclick: () => copy(body.text, "the answer") }, "Copy")),
    body ? drawMessage(body, other?.body) : h(failed ? "p.problem" : "p.dim", said));
}

function showAnswers() {
  const { draft, earlier, latest, running } = work;
  const before = draft.seq ? draft.recorded : earlier;
  const same = before?.body && latest?.body && saysTheSame(before.body, latest.body);
  const verdict = same !== undefined && h(same ? "span.tag.good" : "span.tag.fault", same ? "the same" : "differs");
  arrange($("resend-answers"), [
    (draft.seq || before) && drawAnswer(draft.seq ? "Recorded answer" : "Previous answer", before, latest),
    (source.steered || latest) && drawAnswer("New answer", latest ?? { said: "Nothing has been sent yet." }, before, verdict),
  ].filter(Boolean));
  $("resend-send").hidden = !source.steered;
  $("resend-send").ariaDisabled = String(Boolean(running));
  if (!running && document.activeElement === $("resend-stop")) $("resend-copy").focus();
  $("resend-stop").hidden = !running;
}

// showSessions keeps to the session that was chosen, and never moves to another client's without the user.
async function showSessions() {
  /** @type {api.OpenSession[]} */
  const open = source.steered ? await get(path("sessions")).catch(() => []) : []; // a proxy that is ending has none
  if (open.length === 1) work.session ||= open[0].name;
  fill($("resend-session"), open, () => [
    h("option", { value: "" }, open.length > 0 ? "Choose a session" : "No session is open"),
    open.map(({ name, client }) => h("option", { value: name }, [name, client].filter(Boolean).join(" · "))),
  ]);
  $("resend-session").value = open.some(({ name }) => name === work.session) ? work.session : "";
  $("resend-session").hidden = !source.steered;
}

function showWarning() {
  $("resend-warning").classList.toggle("real", source.steered);
  fill($("resend-warning"), [source.steered, source.name], () =>
    source.steered
      ? [h("b", "This call will really run"), ` on ${source.name}, with the client's session and credentials. The client will not see the answer.`]
      : "No proxy is running here, so the call can be copied as a command but not sent.");
}

/** @type {(query: Query) => Promise<void>} */
export async function openCall(query) {
  const draft = await getDraft(query);
  const parameters = parametersOf(draft.definition);
  const key = JSON.stringify([source.name, draft.seq, draft.method, draft.params]);
  work = { draft, parameters, key, session: draft.session, sourceName: source.name, start: draft.seq ? draft.input : blankInput(parameters) };
  fill($("resend-title"), key, () => [draft.seq ? "Edit " : "New call of ", h("code", draft.tool ? `${draft.tool}()` : draft.method)]);
  $("resend-json").value = edits.get(key) ?? work.start;
  await showSessions();
  showWarning();
  showAnswers();
  $("resend").showModal();
  showEditor(true);
}

// followSource keeps the dialog on the page's proxy, also when that is restarted.
/** @type {(shown: api.Source) => void} */
export function followSource(shown) {
  const changed = shown.id !== source?.id || shown.steered !== source.steered;
  source = shown;
  if (!$("resend").open) return;
  if (source.name !== work.sourceName) return $("resend").close();
  showSessions();
  if (!changed) return;
  showWarning();
  showAnswers();
}

async function run() {
  const mine = work;
  if (mine.running || !source.steered) return;
  await checkInput();
  if (!$("resend-form").reportValidity() || !$("resend-session").reportValidity()) return;
  const draft = { ...edited(), session: mine.session, definition: "", recorded: undefined };
  const running = new AbortController();
  Object.assign(mine, { running, earlier: mine.latest?.body ? mine.latest : mine.earlier, latest: { said: "Waiting for the server…" } });
  showAnswers();
  try {
    mine.latest = await send("POST", path("resend"), draft, running.signal);
  } catch (error) {
    const { message } = /** @type {Error} */ (error);
    mine.latest = { failed: true, said: running.signal.aborted ? "You gave up, and the call was cancelled. It may have run." : message };
  }
  mine.running = undefined;
  if (work === mine) showAnswers();
}

$("resend-send").addEventListener("click", run);
$("resend-stop").addEventListener("click", () => work.running?.abort());
$("resend-close").addEventListener("click", () => $("resend").close());
$("resend-copy").addEventListener("click", () => checkInput().then(() => copyDraft(edited())));
$("resend-as-form").addEventListener("click", () => checkInput().then(() => showEditor(true)));
$("resend-as-json").addEventListener("click", () => showEditor(false));
$("resend-reset").addEventListener("click", () => {
  setInput(work.start);
  showEditor(Boolean($("resend-json").hidden));
});
$("resend-session").addEventListener("change", () => (work.session = $("resend-session").value));
$("resend-json").addEventListener("input", () => edits.set(work.key, $("resend-json").value));
$("resend").addEventListener("close", () => work.running?.abort());
$("resend").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.repeat) run();
});
