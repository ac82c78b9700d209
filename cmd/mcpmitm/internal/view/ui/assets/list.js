// A scrolling list that fetches and draws only the rows in view, so its length costs nothing.

import { serially } from "./api.js";
import { arrange } from "./dom.js";

const rowHeight = 32;
const headHeight = 38;
const margin = 150; // rows fetched beyond each edge of the view
const tallest = 8e6; // browsers cap an element's height; a longer list scrolls faster than its scrollbar

export class List {
  total = 0;
  following = false; // stay at the end as rows arrive
  lacksSelected = false; // the selected event has no row here
  #source; // {key, fetch(query), draw(rows)}
  #offset = 0; // of #rows in the whole list
  #rows = [];
  #stale = false;
  #wanted; // a row to go to: {seq} to bring it into view, or {seq, above} to put it on top with so many pixels cut off
  #selected;
  #position = 0; // where the scrollbar was last seen or put
  #screenTop; // where the list last began in the window
  #places = new Map(); // where the user left each source, by its key

  constructor(scroller, extent, frame, drawn) {
    Object.assign(this, { scroller, extent, frame, drawn });
    scroller.addEventListener("scroll", () => this.#draw());
    // The wheel is heard before the list has moved, and a row that arrives meanwhile would undo its first small step.
    scroller.addEventListener("wheel", (event) => (this.following &&= event.deltaY >= 0 || scroller.scrollTop === 0), { passive: true });
    new ResizeObserver(() => this.#resized()).observe(scroller);
  }

  // show replaces the list's contents. It starts where the user left them, or at the selected row, or with samePlace at
  // the event that is on top now, or at the end if they are live, or else at the top.
  show(source, { selected, live, samePlace }) {
    const here = this.#place();
    if (here) this.#places.set(this.#source.key, here);
    const left = this.#places.get(source.key);
    let place = samePlace && !selected ? here : undefined;
    if (left && (!selected || left.selected === selected)) place = left;
    this.#source = source;
    this.#rows = [];
    this.#selected = selected;
    this.lacksSelected = false;
    this.following = place ? place.following : live && !selected;
    this.#wanted = this.following ? undefined : (place?.top ?? (selected && { seq: selected }));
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
    this.#noteScrolling();
    this.following = true;
    this.#wanted = undefined;
    this.#draw();
  }

  // goTo brings a row into view, and does not select it.
  goTo(seq) {
    this.#noteScrolling();
    this.following = false;
    this.#wanted = { seq };
    this.#draw();
  }

  select(seq) {
    if (seq === this.#selected) return;
    this.#selected = seq;
    this.lacksSelected = false;
    if (seq) {
      this.#noteScrolling();
      this.following = false;
      const i = this.#rows.findIndex((row) => row.seq === seq);
      if (i >= 0) this.#reveal(this.#offset + i);
      else this.#wanted = { seq };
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
  #top = () => this.#position * this.#scale();

  #scrollTo(top) {
    this.scroller.scrollTop = top / this.#scale();
    this.#position = this.scroller.scrollTop;
  }

  #place() {
    const top = this.#top();
    const row = this.#rows[Math.floor(top / rowHeight) - this.#offset];
    return row && { top: { seq: row.seq, above: top % rowHeight }, following: this.following, selected: this.#selected };
  }

  // noteScrolling takes in what the user has done with the scrollbar. Any step back ends following, and reaching the end resumes it.
  #noteScrolling() {
    const { scrollTop, scrollHeight, clientHeight, hidden } = this.scroller;
    if (hidden || scrollTop === this.#position) return;
    const back = scrollTop < this.#position;
    const pushed = scrollHeight - clientHeight - scrollTop < 1; // by the end of a list that has become shorter, or its window taller
    this.#position = scrollTop;
    this.following = back ? this.following && pushed : this.atEnd;
  }

  // resized keeps the rows where they are on the screen when something appears above the list.
  #resized() {
    if (this.scroller.clientHeight === 0) return;
    const { top } = this.scroller.getBoundingClientRect();
    this.#noteScrolling();
    if (this.#position > 0 && top !== this.#screenTop) this.#scrollTo(this.#top() + top - (this.#screenTop ?? top));
    this.#screenTop = top;
    this.#draw();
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
    if (!source || this.scroller.hidden || !(this.#stale || wanted || this.#lacksRows())) return;
    this.#stale = false;
    const limit = Math.ceil(this.#height() / rowHeight) + 2 * margin;
    const offset = this.following ? -limit : Math.max(0, this.#inView()[0] - margin);
    const page = await source.fetch(wanted ? { around: wanted.seq, limit } : { offset, limit });
    if (source !== this.#source || this.scroller.hidden) {
      this.#stale = true;
      return;
    }
    this.#take(page);
    if (wanted && wanted === this.#wanted) {
      this.#wanted = undefined;
      if (wanted.above === undefined) this.#reveal(page.index);
      else this.#scrollTo(page.index * rowHeight + wanted.above);
      if (wanted.seq === this.#selected) this.lacksSelected = !this.#rows.some((row) => row.seq === wanted.seq);
    }
    this.#draw();
  });

  // take puts a page in place of the rows. A filter can admit a row long after it came, which must not push down those in view.
  #take(page) {
    this.#noteScrolling();
    const seq = this.#position > 0 && this.#place()?.top.seq;
    const indexOfTop = () => this.#offset + this.#rows.findIndex((row) => row.seq === seq);
    const before = indexOfTop();
    this.total = page.total;
    this.#offset = page.offset;
    this.#rows = page.rows;
    this.extent.style.height = `${Math.min(tallest, this.total * rowHeight)}px`;
    const after = indexOfTop();
    if (after >= this.#offset && after !== before) this.#scrollTo(this.#top() + (after - before) * rowHeight);
  }

  #draw() {
    if (!this.#source || this.scroller.hidden) return;
    this.#noteScrolling();
    if (this.following) this.#scrollTo(this.total * rowHeight);
    if (this.#stale || this.#wanted || this.#lacksRows()) this.#fetch();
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
    this.frame.style.translate = `0 ${this.#position - this.#top() + from * rowHeight}px`;
    arrange(this.frame, elements);
    this.drawn([first, end]);
  }
}
