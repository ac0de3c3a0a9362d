// Figures as words.

/** @param {number} seconds */
function duration(seconds) {
  if (seconds >= 7200) return `${Math.floor(seconds / 3600)} h`;
  if (seconds >= 120) return `${Math.floor(seconds / 60)} min`;
  if (seconds >= 10) return `${Math.floor(seconds)} s`;
  if (seconds >= 1) return `${seconds.toFixed(1)} s`;
  return seconds >= 0.001 ? `${Math.round(seconds * 1e3)} ms` : "under 1 ms";
}

/**
 * The local time of day, with the date unless it is today's. It names its zone, since the server's sentences use UTC.
 * @param {string | number} time
 */
function clock(time) {
  const date = new Date(time);
  const ofDay = date.toLocaleTimeString([], { hourCycle: "h23", timeZoneName: "short" });
  return date.toDateString() === new Date().toDateString() ? ofDay : `${date.toLocaleDateString()} ${ofDay}`;
}

/**
 * @param {number} count
 * @param {string} noun
 */
function counted(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} count */
function perSecond(count) {
  return `${count >= 10 ? Math.round(count) : Number(count.toFixed(1))}/s`;
}

/** @param {number | null | undefined} milliseconds */
function latency(milliseconds) {
  return typeof milliseconds === "number" ? duration(milliseconds / 1000).replace("under ", "<") : "";
}

/** @param {string} text */
function capitalized(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * Joins the facts that apply.
 * @param {...(string | number | boolean | null | undefined)} all
 */
function facts(...all) {
  return all.filter(Boolean).join(" · ");
}
