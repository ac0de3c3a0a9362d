// A table that the server sorts and pages. Its panel is hidden while it has no rows.
//
// While the pointer or the keyboard is on a row, the rows keep their order, and new ones take the
// places of those that have gone. That one row stays where it is, in grey if it has gone.

/** After a tap, a browser goes on saying that the finger hovers there. */
let isTouching = false;
for (const type of /** @type {const} */ (["pointerdown", "pointermove"])) {
  addEventListener(type, (event) => (isTouching = event.pointerType === "touch"));
}

/** @template Item */
class Table {
  /** @type {Row<Item>[]} */
  rows = [];
  body = element("tbody");
  /** The view that the rows belong to. When the operator asks for another, they need not stay. */
  shownView = "";

  /**
   * @param {string} name The id of its panel, and its key in the overview.
   * @param {TableSpec<NoInfer<Item>>} spec
   */
  constructor(name, spec) {
    this.name = name;
    this.spec = spec;
    this.panel = part(`#${name}`);
    this.pager = new Pager(name);
    this.head = element("tr", {}, ...spec.columns.map((column) => this.makeHeading(column)));
    if (spec.actions) this.head.append(element("th", { className: "actions", ariaLabel: "Actions" }));
    this.panel.style.setProperty("--actions", String(spec.actions?.length));
    this.panel.append(element("table", {}, element("thead", {}, this.head), this.body));
    this.panel.hidden = true;
  }

  /** @param {Column<Item>} column */
  makeHeading({ label, kind, sort }) {
    const heading = element("th", { className: kind, scope: "col" });
    heading.append(sort ? element("button", { name: sort.replace("-", ""), onclick: () => this.sortBy(sort, heading) }, label) : label);
    return heading;
  }

  /**
   * Goes from the column's order to its reverse, and then back to the server's: trouble first.
   * @param {string} sort
   * @param {HTMLElement} heading
   */
  sortBy(sort, heading) {
    const reverse = sort.startsWith("-") ? sort.slice(1) : `-${sort}`;
    const next = { [sort]: reverse, [reverse]: "" }[view.get(`${this.name}_sort`) ?? ""] ?? sort;
    for (const other of this.head.children) other.ariaSort = null;
    if (next) heading.ariaSort = next.startsWith("-") ? "descending" : "ascending";
    look(`${this.name}_sort`, next);
  }

  /** @param {Page<Item>} page */
  show(page) {
    const items = new Map(page.items.map((item) => [this.spec.key(item), item]));
    const known = new Map(this.rows.map((row) => [row.key, row]));
    const live = [...items].map(([key, item]) => known.get(key) ?? new Row(this.spec, item));
    const held = this.shownView === String(view) ? this.rows.filter(isInUse) : [];
    const rows = held.length ? keepPlaces(this.rows, live, held) : live;
    const offset = () => held[0]?.root.offsetTop ?? 0;
    const offsetBefore = offset();

    for (const row of this.rows) if (!rows.includes(row)) row.root.remove();
    for (const [position, row] of rows.entries()) {
      row.update(items.get(row.key));
      const there = this.body.children[position] ?? null;
      if (there !== row.root) this.body.insertBefore(row.root, there);
    }
    this.rows = rows;
    this.shownView = String(view);
    this.panel.hidden = !rows.length;
    this.pager.show(page);
    // A row above may have been replaced by a taller one.
    if (offset() !== offsetBefore) scrollBy(0, offset() - offsetBefore);
    requestAnimationFrame(() => rows.forEach((row) => row.notePosition()));
  }
}

/** @param {{root: Element}} row */
function isInUse({ root }) {
  return (root.matches(":hover") && !isTouching) || root.matches(":has(:focus-visible)");
}

/**
 * Returns all `live` rows, in an order that leaves each of `held` at its place in `shown`.
 * @template Item
 * @param {Item[]} shown
 * @param {Item[]} live
 * @param {Item[]} held
 */
function keepPlaces(shown, live, held) {
  const newcomers = live.filter((row) => !shown.includes(row));
  const lastHeld = Math.max(...held.map((row) => shown.indexOf(row)));
  const kept = shown.flatMap((row, position) => {
    if (live.includes(row) || held.includes(row)) return [row];
    if (newcomers.length) return newcomers.splice(0, 1);
    return position < lastHeld ? [row] : [];
  });
  return [...kept, ...newcomers];
}
