// The ledger's terms and times, as a person would say them.

const SELF = new Set(["user", "the user", "i", "me", "human"]);

export const capitalised = (text) => text.replace(/^./u, (first) => first.toUpperCase());
export const person = (name) => (SELF.has(name.toLowerCase()) ? "You" : capitalised(name));
export const topic = (predicate) => capitalised(predicate.replaceAll("_", " "));
export const valueText = (value) => (typeof value === "boolean" ? (value ? "Yes" : "No") : String(value));
export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
export const sentence = (...parts) => parts.filter(Boolean).join(" · ");

/** The ledger counts characters as Python does, where an emoji is one and not two. */
export function shortened(text, most) {
  const start = [...text.slice(0, 2 * most + 2)];
  return start.length > most ? `${start.slice(0, most).join("").trimEnd()}…` : text;
}

/** A date with no time comes as midnight in UTC, which further west would read as the day before. */
export function day(time, style = { dateStyle: "medium" }) {
  const isDate = /^[\d-]+(T00:00:00(Z|\+00:00))?$/.test(time);
  return new Date(time).toLocaleDateString(undefined, { ...style, timeZone: isDate ? "UTC" : undefined });
}

export const clock = (time) => new Date(time).toLocaleTimeString(undefined, { timeStyle: "short" });

export function when({ occurred_at: time, precision }) {
  if (precision === "undated") return "No date";
  return precision === "day" ? day(time) : `${day(time)}, ${clock(time)}`;
}

export function period(from, until) {
  if (from && until) return `${day(from)} to ${day(until)}`;
  if (until) return `Until ${day(until)}`;
  return from && `${new Date(from) > new Date() ? "From" : "Since"} ${day(from)}`;
}

/** The address of a message, within its conversation. */
export const messageLink = (id) => `#history?${new URLSearchParams({ message: id })}`;
