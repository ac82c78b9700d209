// A tool's parameters, as its schema gives them, and a form for them. The form edits JSON as text, so that whatever the user
// does not touch keeps its spelling and every number its digits.

import { h } from "./dom.js";
import { isJSON, membersOf } from "./json.js";

const isObject = (value) => value?.constructor === Object;
const listOf = (value) => (Array.isArray(value) ? value : []);
const mostChoices = 6; // that a description names
const blanks = { string: '""', number: "0", integer: "0", boolean: "false", array: "[]", object: "{}" };

// resolved follows one reference within the schema.
function resolved(schema, root) {
  if (!isObject(schema)) return {};
  if (typeof schema.$ref !== "string" || !schema.$ref.startsWith("#/")) return schema;
  return { ...schema.$ref.split("/").slice(1).reduce((inner, key) => inner?.[key], root), ...schema };
}

// defaultsOf returns each property's default as it is written.
function defaultsOf(definition) {
  const member = (json, name) => membersOf(json).findLast((m) => m.name === name)?.value;
  const properties = member(member(definition, "inputSchema"), "properties");
  return new Map(membersOf(properties).map(({ name, value }) => [name, member(value, "default")]));
}

// choicesOf returns the values to pick from, as JSON. Numbers are typed instead, since they may have been rounded.
function choicesOf(types, values) {
  if (types.join() === "boolean") return ["true", "false"];
  if (values.length > 0 && values.every((value) => typeof value === "string")) return values.map((value) => JSON.stringify(value));
}

// parametersOf takes a tool's definition as JSON, or nothing.
export function parametersOf(definition) {
  const root = definition && JSON.parse(definition)?.inputSchema;
  const input = resolved(root, root);
  const defaults = defaultsOf(definition);
  return Object.entries(isObject(input.properties) ? input.properties : {}).map(([name, given]) => {
    const schema = resolved(given, root);
    const variants = [schema, ...listOf(schema.anyOf ?? schema.oneOf).map((variant) => resolved(variant, root))];
    const types = [...new Set(variants.flatMap(({ type }) => type))].filter((type) => typeof type === "string" && type !== "null");
    const values = variants.flatMap((variant) => listOf(variant.enum));
    const choices = choicesOf(types, values);
    const description = typeof schema.description === "string" ? schema.description : "";
    return { name, type: types.join(" or "), required: listOf(input.required).includes(name), choices, description, usual: defaults.get(name) };
  });
}

const written = (members) => `{${members.map(({ key, value }) => `\n  ${key}: ${value}`).join(",")}${members.length > 0 ? "\n" : ""}}`;

// blankInput has each required parameter, with its default or else an empty value of its type.
export const blankInput = (parameters) =>
  written(parameters.filter(({ required }) => required).map(({ name, type, choices, usual }) => ({
    key: JSON.stringify(name),
    value: usual ?? choices?.[0] ?? (Object.hasOwn(blanks, type) ? blanks[type] : "null"),
  })));

export function describeParameter({ type, choices, required, usual }) {
  const few = type !== "boolean" && choices?.length <= mostChoices;
  return [few ? `one of ${choices.join(", ")}` : type, required && "required", usual && `default ${usual}`].filter(Boolean).join(" · ");
}

// drawControl calls change with the new value as JSON, or with "" to leave it out.
function drawControl({ type, required, choices }, value, change) {
  if (choices && (!value || choices.includes(value))) {
    const options = ["", ...choices].map((choice) => h("option", { value: choice }, choice ? String(JSON.parse(choice)) : "not sent"));
    return Object.assign(h("select", { onchange: ({ target }) => change(target.value) }, options), { value });
  }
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

// drawFields takes a JSON object, and calls change with each new version of it.
export function drawFields(parameters, input, change) {
  let members = membersOf(input);
  const extra = new Set(members.map(({ name }) => name).filter((name) => !parameters.some((known) => known.name === name)));
  const set = (name) => (value) => {
    if (!members.some((member) => member.name === name)) members.push({ name, key: JSON.stringify(name) });
    members = members.map((member) => (member.name === name ? { ...member, value } : member)).filter((member) => member.value);
    change(written(members));
  };
  return [...parameters, ...[...extra].map((name) => ({ name }))].map((parameter) =>
    h("label",
      h("span", h("code", parameter.name), h("small.dim", describeParameter(parameter))),
      drawControl(parameter, members.findLast(({ name }) => name === parameter.name)?.value ?? "", set(parameter.name)),
      parameter.description && h("small.dim", parameter.description)));
}
