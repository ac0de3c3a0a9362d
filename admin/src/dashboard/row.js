// A row of a table. It keeps its elements from one refresh to the next.

/** A finger gives no warning, so a tap this soon after its row has moved is not trusted. */
const SETTLE_MS = 600;

/**
 * @template Item
 * @typedef {object} Column
 * @property {string} label
 * @property {"name" | "words" | "state" | "figure" | "time" | "chart"} kind
 * @property {string} [sort] The path of the value that the server sorts by, with `-` if the largest go first.
 * @property {(item: Item) => string} [text]
 * @property {(item: Item) => string} [detail] A smaller line under the text.
 * @property {(item: Item) => string | false | undefined} [tone]
 * @property {(item: Item) => Bars} [bars]
 */

/**
 * @template Item
 * @typedef {object} Action
 * @property {string | ((item: Item) => string)} label An empty label hides the button.
 * @property {(item: Item) => unknown} run
 */

/**
 * @template Item
 * @typedef {{key: (item: Item) => string, columns: Column<Item>[], actions?: Action<Item>[]}} TableSpec
 */

/**
 * @template Item
 * @param {Column<Item>} column
 */
function makeCell({ label, kind, text, detail, tone, bars }) {
  const [main, small, chart] = [element("span"), element("small"), bars && new Chart()];
  const root = element("td", { className: kind }, chart?.root ?? main, small);
  root.dataset["label"] = label;
  /** @param {Item} item */
  function update(item) {
    const words = text?.(item) ?? "";
    const isZero = kind === "figure" && !words;
    main.className = `${kind === "state" ? "badge" : ""} ${isZero ? "zero" : tone?.(item) || ""}`;
    if (kind === "words") setSentence(main, words);
    else if (kind === "name") setName(main, words);
    else setText(main, isZero ? "–" : words);
    setText(small, detail?.(item) ?? "");
    if (bars) chart?.show(bars(item));
  }
  return { root, main, update };
}

/** @template Item */
class Row {
  isGone = false;
  top = NaN;
  movedAt = 0;

  /**
   * @param {TableSpec<Item>} spec
   * @param {Item} item
   */
  constructor({ key, columns, actions = [] }, item) {
    this.item = item;
    this.key = key(item);
    this.cells = columns.map((column) => makeCell(column));
    this.buttons = actions.map((action) => ({ action, root: this.makeButton(action) }));
    this.root = element("tr", {}, ...this.cells.map((cell) => cell.root));
    if (actions.length) this.root.append(element("td", { className: "actions" }, ...this.buttons.map((it) => it.root)));
    this.root.dataset["key"] = this.key;
  }

  /** @param {Action<Item>} action */
  makeButton({ run }) {
    const act = guarded(() => run(this.item));
    /** @param {PointerEvent} event */
    const onclick = (event) => {
      const hasJustMoved = event.pointerType === "touch" && performance.now() - this.movedAt < SETTLE_MS;
      if (hasJustMoved) notify("", "The list has just moved. Please tap again.");
      else if (!this.isGone) act();
    };
    return element("button", { onclick });
  }

  /** @param {Item | undefined} item */
  update(item) {
    this.item = item ?? this.item;
    this.isGone = item === undefined;
    this.root.className = this.isGone ? "gone" : "";
    for (const cell of this.cells) cell.update(this.item);
    for (const { action, root } of this.buttons) {
      const label = typeof action.label === "string" ? action.label : action.label(this.item);
      setText(root, label);
      root.name = label.replace("…", "").toLowerCase();
      root.hidden = !label;
      // A button that is really disabled would lose the focus.
      root.ariaDisabled = String(this.isGone);
      root.ariaLabel = `${label}: ${this.cells[0]?.main.textContent}`;
    }
  }

  notePosition() {
    const top = Math.round(this.root.getBoundingClientRect().top + scrollY);
    if (top !== this.top) Object.assign(this, { top, movedAt: performance.now() });
  }
}

/**
 * A column of the number at `key`, which sorts with the largest first and leaves zeros out.
 * @template {string} Key
 * @param {string} label
 * @param {Key} key
 * @param {{format?: (value: number) => string, tone?: string}} options
 * @returns {Column<Record<Key, number | null>>}
 */
function countColumn(label, key, { format = String, tone } = {}) {
  const text = (/** @type {number | null} */ value) => (value ? format(value) : "");
  return { label, kind: "figure", sort: `-${key}`, text: (item) => text(item[key]), tone: () => tone };
}
