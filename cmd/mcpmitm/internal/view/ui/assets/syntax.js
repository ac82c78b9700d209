// @ts-check
// Where a text stops being JSON. The server is asked, since a browser gives a position for only some mistakes.

import { send } from "./api.js";

// explainJSON returns nothing for valid JSON, or else the mistake, whose offset is an index into the text.
/** @type {(text: string) => Promise<{message: string, offset: number} | undefined>} */
export async function explainJSON(text) {
  /** @type {api.Mistake | null} */
  const mistake = await send("POST", "mistake", { text });
  if (!mistake) return;
  const { line, column, problem } = mistake;
  const lines = text.split("\n", line);
  const before = [...(lines.pop() ?? "")].slice(0, column - 1).join("");
  return { message: `Line ${line}, column ${column}: ${problem}`, offset: [...lines, before].join("\n").length };
}
