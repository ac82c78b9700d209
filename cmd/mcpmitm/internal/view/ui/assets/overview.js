// @ts-check
// A strip that stands for all the rows of the list. It shows where the waits and the trouble are, and a click goes there.

import { serially } from "./api.js";
import { $, fill, h } from "./dom.js";

/** @import {List} from "./list.js" */
/** @typedef {() => api.Cell[] | Promise<api.Cell[]>} FetchCells */

export class Overview {
  /** @type {FetchCells} */
  #source = () => [];
  #state = "";
  /** @type {api.Cell[]} */
  #cells = [];

  /** @param {List} list */
  constructor(list) {
    /** @type {(event: PointerEvent) => void} */
    const jump = (event) => {
      if (event.buttons !== 1 || this.#cells.length === 0) return;
      const { left, width } = $("cells").getBoundingClientRect();
      const i = Math.floor(((event.clientX - left) / width) * this.#cells.length);
      list.goTo(this.#cells[Math.max(0, Math.min(this.#cells.length - 1, i))].seq);
    };
    $("overview").addEventListener("pointerdown", (event) => {
      $("overview").setPointerCapture(event.pointerId);
      jump(event);
    });
    $("overview").addEventListener("pointermove", (event) => $("overview").hasPointerCapture(event.pointerId) && jump(event));
  }

  // show fetches the cells again if what they depend on has changed.
  /** @type {(state: unknown, source: FetchCells) => void} */
  show(state, source) {
    if (JSON.stringify(state) === this.#state) return;
    this.#state = JSON.stringify(state);
    this.#source = source;
    this.#fetch();
  }

  // troubles returns the seq of the worst row in each marked cell.
  get troubles() {
    return this.#cells.filter((cell) => cell.class !== "plain").map(({ seq }) => seq);
  }

  // frame marks the rows that are in view, unless all are.
  /** @type {(inView: [number, number], total: number) => void} */
  frame([first, end], total) {
    $("in-view").hidden = end - first >= total;
    Object.assign($("in-view").style, { left: `${(100 * first) / total}%`, width: `${(100 * (end - first)) / total}%` });
  }

  #fetch = serially(async () => {
    this.#cells = await this.#source();
    fill($("cells"), this.#cells, () =>
      this.#cells.map((cell) => h(`span.${cell.class}`, { title: cell.title }, h("i", { style: { height: `${cell.share}%` } }))));
  });
}
