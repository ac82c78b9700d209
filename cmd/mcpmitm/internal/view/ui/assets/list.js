// A scrolling list that fetches and draws only the rows in view, so its length costs nothing.

import { serially } from "./api.js";

const rowHeight = 32;
const headHeight = 38;
const margin = 150; // rows fetched beyond each edge of the view
const tallest = 8e6; // browsers cap an element's height; a longer list scrolls faster than its scrollbar

export class List {
  total = 0;
  following = false; // stay at the end as rows arrive
  #source; // {fetch(query), draw(rows)}
  #offset = 0; // of #rows in the whole list
  #rows = [];
  #stale = false;
  #wanted; // a seq to bring into view
  #selected;
  #position = 0; // where this class last put the scrollbar

  constructor(scroller, extent, frame, drawn) {
    Object.assign(this, { scroller, extent, frame, drawn });
    scroller.addEventListener("scroll", () => {
      if (scroller.scrollTop !== this.#position) this.following = this.atEnd;
      this.#position = scroller.scrollTop;
      this.#draw();
    });
    new ResizeObserver(() => this.#draw()).observe(scroller);
  }

  // show replaces the list's contents, and starts at seq, at the end, or else at the top.
  show(source, seq, atEnd) {
    this.#source = source;
    this.#rows = [];
    this.#wanted = this.#selected = seq;
    this.following = atEnd && !seq;
    this.#scrollTo(0);
    this.refresh();
  }

  get atEnd() {
    return this.#top() + this.#height() >= this.total * rowHeight - 4;
  }

  refresh() {
    this.#stale = true;
    this.#fetch();
  }

  follow() {
    this.following = true;
    this.#draw();
  }

  select(seq) {
    if (seq === this.#selected) return;
    this.#selected = seq;
    if (seq) {
      this.following = false;
      const i = this.#rows.findIndex((row) => row.seq === seq);
      if (i >= 0) this.#reveal(this.#offset + i);
      else this.#wanted = seq;
    }
    this.#draw();
  }

  // neighbour returns the row that is some steps from the selected one, or else the first in view.
  neighbour(steps) {
    const isSelected = (row) => row.seq === this.#selected; // the calls of a batch share a seq
    const i = steps > 0 ? this.#rows.findLastIndex(isSelected) : this.#rows.findIndex(isSelected);
    const to = i < 0 ? Math.ceil(this.#top() / rowHeight) - this.#offset : i + steps;
    return this.#rows[Math.max(0, Math.min(this.#rows.length - 1, to))];
  }

  // edge returns the first or the last row of the whole list.
  async edge(last) {
    return (await this.#source.fetch({ offset: last ? -1 : 0, limit: 1 })).rows[0];
  }

  #height = () => Math.max(rowHeight, this.scroller.clientHeight - headHeight);
  #scale = () => (this.total * rowHeight > tallest ? (this.total * rowHeight - this.#height()) / (tallest - this.#height()) : 1);
  #top = () => this.scroller.scrollTop * this.#scale();

  #scrollTo(top) {
    this.scroller.scrollTop = top / this.#scale();
    this.#position = this.scroller.scrollTop;
  }

  #reveal(index) {
    const y = index * rowHeight;
    const top = this.#top();
    const height = this.#height();
    if (y < top - 2 * rowHeight || y > top + height + rowHeight) this.#scrollTo(y - height / 2);
    else if (y < top) this.#scrollTo(y);
    else if (y + rowHeight > top + height) this.#scrollTo(y + rowHeight - height);
  }

  #inView() {
    const top = this.#top();
    return [Math.floor(top / rowHeight), Math.min(this.total, Math.ceil((top + this.#height()) / rowHeight))];
  }

  #lacksRows() {
    const [first, end] = this.#inView();
    return this.#offset > Math.max(0, first - margin / 3) || this.#offset + this.#rows.length < Math.min(this.total, end + margin / 3);
  }

  #fetch = serially(async () => {
    const source = this.#source;
    const wanted = this.#wanted;
    if (!source || !(this.#stale || wanted || this.#lacksRows())) return;
    this.#stale = false;
    const limit = Math.ceil(this.#height() / rowHeight) + 2 * margin;
    const offset = this.following ? -limit : Math.max(0, this.#inView()[0] - margin);
    const page = await source.fetch(wanted ? { around: wanted, limit } : { offset, limit });
    if (source !== this.#source) return;
    [this.total, this.#offset, this.#rows] = [page.total, page.offset, page.rows];
    this.extent.style.height = `${Math.min(tallest, this.total * rowHeight)}px`;
    if (wanted && wanted === this.#wanted) {
      this.#wanted = undefined;
      this.#reveal(page.index);
    }
    this.#draw();
  });

  #draw() {
    if (!this.#source) return;
    if (this.following) this.#scrollTo(this.total * rowHeight);
    if (this.#wanted || this.#lacksRows()) this.#fetch();
    const [first, end] = this.#inView();
    const from = Math.max(first, this.#offset);
    const rows = this.#rows.slice(from - this.#offset, Math.max(0, end - this.#offset));
    const call = this.#rows.find((row) => row.seq === this.#selected)?.call;
    const elements = this.#source.draw(rows);
    rows.forEach((row, i) => {
      elements[i].dataset.seq = row.seq;
      elements[i].role = "option";
      elements[i].ariaSelected = row.seq === this.#selected;
      elements[i].classList.toggle("related", Boolean(call) && row.call === call);
    });
    this.frame.style.translate = `0 ${this.scroller.scrollTop - this.#top() + from * rowHeight}px`;
    for (const old of [...this.frame.children]) if (!elements.includes(old)) old.remove();
    elements.forEach((element, i) => this.frame.children[i] === element || this.frame.insertBefore(element, this.frame.children[i]));
    this.drawn();
  }
}
