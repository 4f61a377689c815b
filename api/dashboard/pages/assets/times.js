// @ts-check
import { all } from "./dom.js";

/** @param {Intl.DateTimeFormatOptions} options */
const format = (options) => new Intl.DateTimeFormat(undefined, { hourCycle: "h23", hour: "2-digit", minute: "2-digit", ...options });
const seconds = format({ second: "2-digit" });
const minutes = format({});
const dayAndMinutes = format({ month: "short", day: "numeric" });
const dayAndSeconds = format({ month: "short", day: "numeric", second: "2-digit" });
const yearAndSeconds = format({ year: "numeric", month: "short", day: "numeric", second: "2-digit" });
const whole = format({ year: "numeric", month: "short", day: "numeric", second: "2-digit", timeZoneName: "short" });

/** How far the server's clock is ahead of this one. */
let skew = 0;

/** @param {string} now is the time on the server. */
export function setClock(now) {
  skew = Date.parse(now) - Date.now();
}

/** @param {Date} time */
const isToday = (time) => time.toDateString() === new Date(Date.now() + skew).toDateString();

/** @param {Date} time */
const date = (time) => (time.getFullYear() === new Date(Date.now() + skew).getFullYear() ? dayAndSeconds : yearAndSeconds).format(time);

/** @param {Date} time */
export const clock = (time) => (isToday(time) ? seconds.format(time) : date(time));

/** @param {Date} time */
export const inFull = (time) => whole.format(time);

/** @param {Date} time */
function relative(time) {
  const ahead = (time.getTime() - Date.now() - skew) / 1000;
  const distance = Math.abs(ahead);
  const [size, unit] = distance < 60 ? [1, "s"] : distance < 3600 ? [60, "m"] : distance < 172800 ? [3600, "h"] : [86400, "d"];
  const amount = Math.floor(distance / size) + unit;
  return distance < 1 ? "now" : ahead > 0 ? `in ${amount}` : `${amount} ago`;
}

/** @type {Record<string, (time: Date) => string>} */
const writers = { relative, clock, date: inFull, minute: (time) => (isToday(time) ? minutes : dayAndMinutes).format(time) };

/**
 * Puts times into the reader's zone.
 * @param {ParentNode} within
 */
export function localise(within) {
  for (const element of /** @type {HTMLTimeElement[]} */ (all("time[data-as]", within))) {
    const time = new Date(element.dateTime);
    const text = writers[element.dataset.as ?? ""](time);
    if (element.textContent !== text) element.textContent = text;
    element.title ||= inFull(time);
  }
  for (const input of all("input[data-time]", within)) {
    const time = new Date(input.dataset.time ?? "");
    if (!isNaN(time.getTime())) input.setAttribute("value", new Date(time.getTime() - time.getTimezoneOffset() * 60000).toISOString().slice(0, 16));
  }
}
