// A small chart of one figure over the last minute.

const POINTS = 60;
const SVG = "http://www.w3.org/2000/svg";

class Chart {
  /** @type {number[]} */
  values = [];
  area = document.createElementNS(SVG, "polygon");
  line = document.createElementNS(SVG, "polyline");
  caption = element("figcaption", { className: "quiet" });

  /** @param {string} className */
  constructor(className) {
    const svg = document.createElementNS(SVG, "svg");
    svg.setAttribute("viewBox", `0 -0.05 ${POINTS - 1} 1.08`);
    svg.setAttribute("preserveAspectRatio", "none");
    svg.append(this.area, this.line);
    this.root = element("figure", { className }, svg, this.caption);
  }

  /**
   * @param {number} value
   * @param {number} scale The top of the chart, unless a value is above it.
   * @param {string} caption
   */
  add(value, scale, caption) {
    this.values = [...this.values.slice(1 - POINTS), value];
    const top = Math.max(scale, ...this.values);
    const left = POINTS - this.values.length;
    const points = this.values.map((it, index) => `${left + index},${1 - it / top}`).join(" ");
    this.line.setAttribute("points", points);
    this.area.setAttribute("points", `${left},1 ${points} ${POINTS - 1},1`);
    this.caption.textContent = caption;
  }
}
