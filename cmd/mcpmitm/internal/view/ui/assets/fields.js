// @ts-check
// A form for a tool's parameters. It edits JSON as text, so that whatever the user does not touch keeps its spelling and every
// number its digits.

import { h } from "./dom.js";
import { isJSON, membersOf } from "./json.js";
import { describeParameter, writeObject } from "./schema.js";

/** @import {Parameter, Property} from "./schema.js" */

// drawControl calls change with the new value as JSON, or with "" to leave it out.
/** @type {(parameter: Parameter, value: string, change: (value: string) => void) => HTMLElement} */
function drawControl({ types, required, choices }, value, change) {
  if (choices && (!value || choices.includes(value))) {
    const options = ["", ...choices].map((choice) => h("option", { value: choice }, choice ? String(JSON.parse(choice)) : "not sent"));
    const select = h("select", options);
    select.value = value;
    select.addEventListener("change", () => change(select.value));
    return select;
  }
  const type = types.join();
  const isText = value ? value.startsWith('"') && (type === "string" || !type) : type === "string";
  const field = h("textarea", { rows: 1, spellcheck: "false", placeholder: isText && (required || value === '""') ? "empty" : "not sent" });
  field.value = isText && value ? JSON.parse(value) : value;
  field.addEventListener("input", () => {
    const typed = field.value;
    if (isText) {
      field.placeholder = required ? "empty" : "not sent";
      change(typed || required ? JSON.stringify(typed) : "");
      return;
    }
    field.setCustomValidity(!typed.trim() || isJSON(typed) ? "" : 'Write this as JSON, such as 7, "text" or [1, 2].');
    change(typed.trim());
  });
  return field;
}

/** @type {(inner: Property) => HTMLElement} */
const drawInner = (inner) => h("div", h("code", inner.name), " ", [describeParameter(inner), inner.description].filter(Boolean).join(" · "));

// drawFields takes a JSON object, and calls change with each new version of it.
/** @type {(parameters: Parameter[], input: string, change: (input: string) => void) => HTMLElement[]} */
export function drawFields(parameters, input, change) {
  let members = membersOf(input.replaceAll("\n  ", "\n")); // a field's value is indented as if it stood alone
  const extra = new Set(members.map(({ name }) => name).filter((name) => !parameters.some((known) => known.name === name)));
  /** @type {(name: string) => (value: string) => void} */
  const set = (name) => (value) => {
    if (!members.some((member) => member.name === name)) members.push({ name, key: JSON.stringify(name), value });
    members = members.map((member) => (member.name === name ? { ...member, value } : member)).filter((member) => member.value);
    change(writeObject(members));
  };
  /** @type {Parameter[]} */
  const all = [...parameters, ...[...extra].map((name) => ({ name, types: [], items: [], inner: [] }))];
  return all.map((parameter) =>
    h("label",
      h("span", h("code", parameter.name), h("small.dim", describeParameter(parameter))),
      drawControl(parameter, members.findLast(({ name }) => name === parameter.name)?.value ?? "", set(parameter.name)),
      h("small.dim", parameter.description, parameter.inner.map(drawInner))));
}
