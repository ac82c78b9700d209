// @ts-check
// A tool's parameters, as its schema gives them. Values are JSON as text, so that every number keeps its digits.

import { membersOf } from "./json.js";

/** @typedef {Record<string, any>} Schema a server's, so its members can be any JSON */
/**
 * @typedef {{
 *   name: string, types: string[], items: Schema[], required?: boolean, choices?: string[], description?: string, usual?: string,
 *   inner?: Property[],
 * }} Property
 */
/** @typedef {Property & {inner: Property[]}} Parameter a property at the top level */

/** @param {unknown} value @returns {value is Schema} */
const isObject = (value) => value instanceof Object && !Array.isArray(value);
/** @type {(value: unknown) => value is string} */
const isText = (value) => typeof value === "string";
/** @type {(value: unknown) => unknown[]} */
const listOf = (value) => (Array.isArray(value) ? value : []);
const mostChoices = 6; // that a description names
const mostInner = 50; // members of one parameter
const blanks = new Map(Object.entries({ string: '""', number: "0", integer: "0", boolean: "false", array: "[]", object: "{}" }));

// resolved follows one reference within the schema.
/** @type {(schema: unknown, root: any) => Schema} */
function resolved(schema, root) {
  if (!isObject(schema)) return {};
  if (!isText(schema.$ref) || !schema.$ref.startsWith("#/")) return schema;
  return { ...schema.$ref.split("/").slice(1).reduce((inner, key) => inner?.[key], root), ...schema };
}

// variantsOf returns a schema, and those that it is made of.
/** @type {(given: unknown, root: unknown) => Schema[]} */
function variantsOf(given, root) {
  const schema = resolved(given, root);
  return [schema, ...listOf(schema.anyOf ?? schema.oneOf ?? schema.allOf).map((variant) => resolved(variant, root))];
}

/** @type {(variants: Schema[]) => string[]} */
const typesOf = (variants) => [...new Set(variants.flatMap(({ type }) => type))].filter((type) => isText(type) && type !== "null");

// choicesOf returns the values to pick from. A number that may have been rounded is typed instead.
/** @type {(variants: Schema[]) => string[] | undefined} */
function choicesOf(variants) {
  const values = variants.flatMap((variant) => listOf(variant.enum ?? [variant.const ?? null])).filter((value) => value !== null);
  if (values.length === 0) return typesOf(variants).join() === "boolean" ? ["true", "false"] : undefined;
  if (values.every((value) => isText(value) || Number.isSafeInteger(value))) return values.map((value) => JSON.stringify(value));
}

// propertiesOf lists the parameters of whichever variant has some. Each has its own variants, and those of its items.
/** @type {(variants: Schema[], root: unknown, most?: number) => (Property & {own: Schema[]})[]} */
function propertiesOf(variants, root, most = Infinity) {
  const { properties = {}, required } = variants.find((variant) => isObject(variant.properties)) ?? {};
  return Object.entries(properties).slice(0, most).map(([name, given]) => {
    const own = variantsOf(given, root);
    const items = variantsOf(own.find((variant) => variant.items)?.items, root);
    const description = own.map((variant) => variant.description).find(isText) ?? "";
    return { name, own, items, types: typesOf(own), required: listOf(required).includes(name), choices: choicesOf(own), description };
  });
}

// defaultsOf returns each property's default as it is written.
/** @type {(definition?: string) => Map<string, string | undefined>} */
function defaultsOf(definition) {
  /** @type {(json: string | undefined, name: string) => string | undefined} */
  const member = (json, name) => membersOf(json).findLast((m) => m.name === name)?.value;
  const properties = member(member(definition, "inputSchema"), "properties");
  return new Map(membersOf(properties).map(({ name, value }) => [name, member(value, "default")]));
}

// parametersOf takes a tool's definition as JSON, or nothing. A parameter that is an object, or a list of them, has inner ones.
/** @type {(definition?: string) => Parameter[]} */
export function parametersOf(definition) {
  const root = definition && JSON.parse(definition)?.inputSchema;
  const defaults = defaultsOf(definition);
  return propertiesOf(variantsOf(root, root), root).map((parameter) => ({
    ...parameter,
    usual: defaults.get(parameter.name),
    inner: propertiesOf([...parameter.own, ...parameter.items], root, mostInner),
  }));
}

/** @type {(members: {key: string, value: string}[]) => string} */
export function writeObject(members) {
  const lines = members.map(({ key, value }) => `\n${key}: ${value}`).join(",");
  return lines ? `{${lines.replaceAll("\n", "\n  ")}\n}` : "{}";
}

/** @type {(property: Property) => string} */
function blankOf({ types, choices, usual, inner }) {
  const blank = usual ?? choices?.[0] ?? blanks.get(types[0]) ?? "null";
  return blank === "{}" && inner ? blankInput(inner) : blank;
}

// blankInput has each required parameter, with its default or else an empty value of its type.
/** @type {(parameters: Property[]) => string} */
export const blankInput = (parameters) =>
  writeObject(parameters.filter(({ required }) => required).map((parameter) => ({ key: JSON.stringify(parameter.name), value: blankOf(parameter) })));

/** @type {(property: Property) => string} */
export function describeParameter({ types, items, choices, required, usual }) {
  const itemTypes = typesOf(items).join(" or ");
  const type = types.map((name) => (name === "array" && itemTypes ? `array of ${itemTypes}` : name)).join(" or ");
  const few = type !== "boolean" && choices && choices.length <= mostChoices;
  return [few ? `one of ${choices.join(", ")}` : type, required && "required", usual && `default ${usual}`].filter(Boolean).join(" · ");
}

// innerName gives the path of an inner parameter.
/** @type {(outer: Property, inner: Property) => string} */
export const innerName = (outer, inner) => `${outer.name}${outer.types.includes("array") ? "[]" : ""}.${inner.name}`;
