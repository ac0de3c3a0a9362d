// A list whose rows keep their elements from one refresh to the next.
//
// Its panel and its rows have fixed heights. While the pointer is over it, no row moves; while a row
// has the focus, that row and those above it do not. A row that is gone then stays, greyed.

/** A finger gives no warning, so a tap this soon after its row has moved is not trusted. */
const SETTLE_MS = 600;
const MOST_ROWS = 200;

/**
 * @template Item
 * @typedef {object} ListSpec
 * @property {(item: Item) => string} key
 * @property {(item: Item) => {badge: string, tone?: string, title: string, detail: string}} describe
 * @property {Record<string, (item: Item) => unknown>} [actions] A button for each.
 * @property {() => {root: Element, update: (item: Item) => void}} [graphic]
 */

/** @template Item */
class Row {
  badge = element("span");
  title = element("strong");
  detail = element("span", { className: "detail" });
  isGone = false;
  position = -1;
  movedAt = 0;

  /**
   * @param {ListSpec<Item>} spec
   * @param {Item} item
   */
  constructor(spec, item) {
    this.spec = spec;
    this.item = item;
    this.graphic = spec.graphic?.();
    this.buttons = Object.entries(spec.actions ?? {}).map(([label, action]) =>
      element("button", { onclick: (event) => this.press(event, action) }, label),
    );
    const text = element("div", { className: "text" }, this.badge, this.title, this.detail);
    this.root = element("li", {}, text, ...(this.graphic ? [this.graphic.root] : []), ...this.buttons);
    this.root.dataset["key"] = spec.key(item);
  }

  /** @param {Item | undefined} item */
  update(item) {
    this.item = item ?? this.item;
    this.isGone = item === undefined;
    const { badge, tone, title, detail } = this.spec.describe(this.item);
    this.root.className = this.isGone ? "gone" : "";
    this.root.title = `${title}\n${detail}`;
    this.badge.className = `badge ${tone ?? ""}`;
    setText(this.badge, this.isGone ? "gone" : badge);
    setText(this.title, title);
    setText(this.detail, detail);
    this.graphic?.update(this.item);
    for (const button of this.buttons) {
      // A button that is really disabled would lose the focus.
      button.ariaDisabled = String(this.isGone);
      button.ariaLabel = `${button.textContent}: ${title}`;
    }
  }

  /**
   * @param {PointerEvent} event
   * @param {(item: Item) => unknown} action
   */
  press(event, action) {
    if (this.isGone) return;
    if (event.pointerType === "touch" && performance.now() - this.movedAt < SETTLE_MS) {
      return notify("The list has just moved. Please tap again.");
    }
    Promise.resolve(action(this.item)).catch(notifyFailure);
  }
}

/** @template Item */
class List {
  /** @type {Row<Item>[]} */
  rows = [];
  /** The view that the rows belong to. When the operator asks for another, they need not stay. */
  shownView = "";

  /**
   * @param {string} name The id of its panel.
   * @param {ListSpec<Item>} spec
   */
  constructor(name, spec) {
    this.spec = spec;
    this.root = part(`#${name} ul`);
    this.pager = new Pager(name);
  }

  /** @param {Page<Item>} page */
  show(page) {
    const items = new Map(page.items.map((item) => [this.spec.key(item), item]));
    const keyOf = (/** @type {Row<Item>} */ row) => this.spec.key(row.item);
    const known = new Map(this.rows.map((row) => [keyOf(row), row]));
    const held = this.shownView === String(view) ? this.heldRows() : [];
    const live = [...items].map(([key, item]) => known.get(key) ?? new Row(this.spec, item));
    const rows = [...new Set([...held, ...live])].slice(0, MOST_ROWS);

    for (const row of this.rows) if (!rows.includes(row)) row.root.remove();
    for (const [position, row] of rows.entries()) {
      row.update(items.get(keyOf(row)));
      const there = this.root.children[position] ?? null;
      if (there !== row.root) this.root.insertBefore(row.root, there);
      if (row.position !== position) Object.assign(row, { position, movedAt: performance.now() });
    }
    this.rows = rows;
    this.shownView = String(view);
    this.pager.show(page);
  }

  heldRows() {
    if (this.root.matches(":hover")) return this.rows;
    return this.rows.slice(0, 1 + this.rows.findIndex((row) => row.root.contains(document.activeElement)));
  }
}
