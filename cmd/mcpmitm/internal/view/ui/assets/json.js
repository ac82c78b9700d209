// Folded JSON. It is read here and not with JSON.parse, which would round 64-bit ids and hide duplicate keys.

import { h } from "./dom.js";
import { count } from "./format.js";

const longestString = 600;
const mostMembers = 100;
const linesOpen = 60; // how much of a message is unfolded at first

// parse turns valid JSON into nodes: {key, text} for a scalar, and {key, text: "{" or "[", members} for the others.
// Each also has the start and the end of its value.
function parse(json) {
  const open = [{ members: [] }];
  const token = /[{}[\]"]|[^\s,:{}[\]"]+/g;
  let key;
  for (let match; (match = token.exec(json)); ) {
    let text = match[0];
    if (text === '"') {
      let end = token.lastIndex;
      while (end < json.length && json[end] !== '"') end += json[end] === "\\" ? 2 : 1;
      text = json.slice(match.index, (token.lastIndex = end + 1));
    }
    const parent = open.at(-1);
    if (text === "}" || text === "]") open.pop().end = token.lastIndex;
    else if (parent.text === "{" && key === undefined) key = text;
    else {
      const node = { key, text, members: text === "{" || text === "[" ? [] : undefined, start: match.index, end: token.lastIndex };
      parent.members.push(node);
      if (node.members) open.push(node);
      key = undefined;
    }
  }
  return open[0].members[0];
}

export function isJSON(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

// membersOf lists an object's members as {name, key, value}. The last two are JSON, as it was written. Anything else has none.
/** @type {(json?: string) => {name: string, key: string, value: string}[]} */
export function membersOf(json) {
  const root = json && parse(json);
  if (root?.text !== "{") return [];
  return root.members.map(({ key, start, end }) => ({ name: JSON.parse(key), key, value: json.slice(start, end) }));
}

// parseAnswer leaves out the id, in which two answers to the same call always differ.
function parseAnswer(body) {
  const root = parse(body.text);
  root.members &&= root.members.filter(({ key }) => key !== '"id"');
  return root;
}

// saysTheSame compares two answers, apart from their ids and the order of their keys.
export function saysTheSame(one, other) {
  if (!one.json || !other.json) return false;
  const roots = [parseAnswer(one), parseAnswer(other)];
  markChanges(roots[0], roots[1]);
  markChanges(roots[1], roots[0]);
  return !roots.some((root) => root.open || root.changed);
}

// markChanges marks what is in node and not in other, and the way down to it.
function markChanges(node, other) {
  const pairs = [[node, other]];
  for (const [mine, theirs] of pairs) {
    if (mine.text !== theirs?.text) {
      mine.changed = true;
      for (let above = mine.parent; above && !above.open; above = above.parent) above.open = true;
      continue;
    }
    const byKey = new Map(theirs.members?.map((member, i) => [member.key ?? i, member]));
    mine.members?.forEach((member, i) => pairs.push([Object.assign(member, { parent: mine }), byKey.get(member.key ?? i)]));
  }
}

// unfold opens the upper levels, as far as they fit.
function unfold(root) {
  const queue = [root];
  let lines = 0;
  for (const node of queue) {
    if (!node.members || node.key === '"_meta"' || (node !== root && lines + node.members.length > linesOpen)) continue;
    node.open = true;
    lines += node.members.length + 1;
    queue.push(...node.members.slice(0, mostMembers));
  }
}

// inLines starts a new line after each \n of a JSON string, which is otherwise left as it was written.
const inLines = (text) => text.replace(/\\.(?!"$)/g, (escape) => (escape === "\\n" ? "\\n\n" : escape));

export function drawText(text, kind, longest = longestString) {
  const draw = (part, ...after) => h(`span.${kind}`, kind === "string" ? inLines(part) : part, after);
  if (text.length <= longest) return draw(text);
  const more = h("button", { onclick: () => span.replaceWith(draw(text)) }, `all ${count(text.length, "character")}`);
  const span = draw(text.slice(0, longest), "…", more);
  return span;
}

function drawMembers(members, depth, from = 0) {
  const drawn = members.slice(from, from + mostMembers).map((member) => drawNode(member, depth));
  const rest = members.length - from - mostMembers;
  const onclick = (event) => event.target.replaceWith(...drawMembers(members, depth, from + mostMembers));
  return rest > 0 ? [...drawn, h("button", { onclick }, `${rest} more`)] : drawn;
}

function drawNode(node, depth) {
  const mark = node.changed ? ".changed" : "";
  const key = node.key && [drawText(node.key.slice(1, -1), "key"), h("span.key", ": ")];
  if (!node.members) return h(`div${mark}`, key, drawText(node.text, node.text[0] === '"' ? "string" : "literal"));
  const close = node.text === "{" ? "}" : "]";
  if (node.members.length === 0) return h(`div${mark}`, key, node.text + close);
  const folded = h("span.folded", ` ${count(node.members.length, close === "}" ? "key" : "item")} ${close}`);
  const details = h(`details${mark}`, h("summary", key, node.text, folded));
  const expand = () => details.children.length === 1 && details.append(h("div.members", drawMembers(node.members, depth + 1)), close);
  details.addEventListener("toggle", expand);
  if (node.open && depth < 30) {
    details.open = true;
    expand();
  }
  return details;
}

// drawBody shows a message or an event, with its differences from another marked.
export function drawBody(body, other) {
  if (!body.json) return h("div.json", drawText(body.text, "raw"));
  const root = parse(body.text);
  if (other?.json) markChanges(root, parse(other.text));
  unfold(root);
  return h("div.json", drawNode(root, 0));
}
