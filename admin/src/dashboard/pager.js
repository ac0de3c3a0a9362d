// Turns the pages of a list. The server sends one page of each, however large the list is.

class Pager {
  label = element("span", { className: "quiet" });
  page = { total: 0, from: 0, size: 0 };

  /** @param {string} name */
  constructor(name) {
    this.name = name;
    this.back = element("button", { ariaLabel: "Previous page", onclick: () => this.turn(-1) }, "‹");
    this.on = element("button", { ariaLabel: "Next page", onclick: () => this.turn(1) }, "›");
    this.root = element("span", { className: "pager" }, this.label, this.back, this.on);
    part(`#${name}`).append(this.root);
  }

  /** @param {Page<unknown>} page */
  show(page) {
    const { total, from, size, items } = page;
    this.page = page;
    this.root.classList.toggle("single", total <= size);
    setText(this.label, total <= size ? "" : `${from + 1}–${from + items.length} of ${total}`);
    this.back.ariaDisabled = String(from === 0);
    this.on.ariaDisabled = String(from + size >= total);
  }

  /** @param {number} step */
  turn(step) {
    const from = this.page.from + step * this.page.size;
    if (from >= 0 && from < this.page.total) look(`${this.name}_from`, String(from));
  }
}
