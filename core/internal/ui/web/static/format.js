// Writes figures and times for people.

/** An unknown cost is never shown as nothing spent. @param {number | null | undefined} dollars */
export function cost(dollars) {
  if (dollars === null || dollars === undefined) return "unknown";
  if (dollars > 0 && dollars < 0.005) return "<$0.01";
  return dollars.toLocaleString("en-US", { style: "currency", currency: "USD" });
}

/** 1234567 is "1.2M". @param {number} n */
export function count(n) {
  return n.toLocaleString("en-US", { notation: "compact", maximumFractionDigits: 1 });
}

/** @param {number} n @param {string} noun */
export function plural(n, noun) {
  return `${n.toLocaleString("en-US")} ${noun}${n === 1 ? "" : "s"}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)}ms`;
  if (seconds < 9.95) return `${seconds.toFixed(1)}s`;
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole}s`;
  if (whole < 3600) return `${Math.floor(whole / 60)}m ${whole % 60}s`;
  return `${Math.floor(whole / 3600)}h ${Math.floor((whole % 3600) / 60)}m`;
}

/** @param {string | number | Date} time */
export function when(time) {
  return new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

/** @param {string | number | Date} time */
export function ago(time) {
  const minutes = Math.floor((Date.now() - new Date(time).getTime()) / 60000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes}m ago`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)}h ago`;
  if (minutes < 7 * 24 * 60) return `${Math.floor(minutes / (24 * 60))}d ago`;
  return new Date(time).toLocaleDateString(undefined, { dateStyle: "medium" });
}

/** @param {number} share from 0 to 1 */
export function percent(share) {
  return `${Math.round(share * 1000) / 10}%`;
}

/** What is left of a subscription, and how old that news is. @param {import("./types.js").Reading} reading */
export function headroom({ windows, seen_at: seen }) {
  return [...windows.map((window) => `${window.name} ${percent(1 - window.used)} left`), `seen ${ago(seen)}`].join(", ");
}

/** @param {string | null} iso such as P1DT2H30M */
export function secondsIn(iso) {
  /** @type {Record<string, number>} */
  const units = { D: 86400, H: 3600, M: 60, S: 1 };
  return iso === null ? null : [...iso.matchAll(/([\d.]+)([DHMS])/g)].reduce((total, [, n, unit]) => total + Number(n) * units[unit], 0);
}

/** An estimate, as the terminal words it. @param {number} seconds */
export function roughly(seconds) {
  const minutes = Math.round(seconds / 60);
  if (seconds <= 59) return `${Math.max(1, Math.ceil(seconds))}s`;
  return minutes < 60 ? `${minutes}m` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}
