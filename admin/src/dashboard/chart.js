// A bar chart of a figure over time, with its losses stacked on it.

const SVG = "http://www.w3.org/2000/svg";
/** The least height of a bar, as a share of the chart's, so that a single loss can be seen. */
const LEAST_BAR = 0.025;

/**
 * @typedef {object} Bars
 * @property {(number | null)[]} values Null is no reading.
 * @property {(number | null)[]} [losses]
 * @property {number} top The top of the chart, unless a bar is above it.
 */

class Chart {
  root = document.createElementNS(SVG, "svg");
  values = document.createElementNS(SVG, "path");
  losses = document.createElementNS(SVG, "path");

  /** @param {number} barWidth As a share of its column. */
  constructor(barWidth = 1) {
    this.barWidth = barWidth;
    this.root.setAttribute("preserveAspectRatio", "none");
    this.root.ariaHidden = "true";
    this.root.append(this.values, this.losses);
  }

  /** @param {Bars} bars */
  show({ values, losses = [], top }) {
    const scale = Math.max(top, tallest(values, losses));
    /** @type {(value: number | null | undefined) => number} */
    const height = (value) => (value ? Math.max(LEAST_BAR, value / scale) : 0);
    /** @type {(x: number, base: number, size: number) => string} */
    const bar = (x, base, size) => (size ? `M${x},${1 - base}v${-size}h${this.barWidth}v${size}z` : "");
    const lossBar = (/** @type {number | null} */ loss, /** @type {number} */ x) => bar(x, Math.min(height(values[x]), 1 - height(loss)), height(loss));
    this.root.setAttribute("viewBox", `0 0 ${values.length || 1} 1`);
    this.values.setAttribute("d", values.map((value, x) => bar(x, 0, height(value))).join(""));
    this.losses.setAttribute("d", losses.map(lossBar).join(""));
  }
}

/**
 * @param {(number | null)[]} values
 * @param {(number | null)[]} losses
 */
function tallest(values, losses) {
  return Math.max(0, ...values.map((value, x) => (value ?? 0) + (losses[x] ?? 0)));
}
