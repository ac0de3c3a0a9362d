// A small chart of one or two figures over time.

const SVG = "http://www.w3.org/2000/svg";

class Chart {
  caption = element("figcaption", { className: "quiet" });
  paths = [document.createElementNS(SVG, "path"), document.createElementNS(SVG, "path")];
  svg = document.createElementNS(SVG, "svg");

  /** @param {string} className */
  constructor(className) {
    this.svg.setAttribute("preserveAspectRatio", "none");
    this.svg.ariaHidden = "true";
    this.svg.append(...this.paths);
    this.root = element("figure", { className }, this.svg, this.caption);
  }

  /**
   * @param {(number | null)[][]} series The second is drawn over the first. Null is no figure.
   * @param {number} scale The top of the chart, unless a value is above it.
   * @param {string} caption
   */
  show(series, scale, caption) {
    const top = Math.max(scale, ...series.flat().map(Number));
    this.svg.setAttribute("viewBox", `0 0 ${series[0]?.length || 1} 1`);
    for (const [index, values] of series.entries()) {
      const bars = values.map((value, x) => (value ? `M${x},1v${-Math.max(0.04, value / top)}h1V1z` : ""));
      this.paths[index]?.setAttribute("d", bars.join(""));
    }
    setText(this.caption, caption);
  }
}
