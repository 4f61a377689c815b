// @ts-check
// Reads a log's stream into its element, as text.
import { all } from "./dom.js";
import { clock } from "./times.js";

const longestLine = 10000;
const terminalCodes = /\x1b\[[0-9;?]*[a-zA-Z]/g;

/** @typedef {{podName: string, content: string}} Entry */
/** @typedef {{result?: Entry, error?: {message: string}}} Line */

/** The logs that are being read. A hidden tab gives its connections back. @type {Map<HTMLElement, AbortController>} */
const reading = new Map();
/** @type {WeakSet<HTMLElement>} */
const complete = new WeakSet();
/** @type {WeakMap<Element, number>} */
const times = new WeakMap();

/**
 * @param {string} tag
 * @param {string} text
 */
const element = (tag, text, className = "") => Object.assign(document.createElement(tag), { textContent: text, className });

/** A line may come before the page knows of its pod, and then gets its step's name later. */
function nameSteps() {
  const steps = new Map(/** @type {HTMLDataElement[]} */ (all("#steps data")).map((step) => [step.value, step.textContent]));
  for (const label of all(".log .pod:empty")) label.textContent = steps.get(label.title) ?? "";
}

/**
 * Puts a line in its place by time: the logs of a running workflow's steps arrive side by side.
 * @param {HTMLElement} log
 * @param {HTMLElement} row
 */
function insert(log, row) {
  const isLater = (/** @type {Element | null} */ other) => other && (times.get(other) ?? 0) > (times.get(row) ?? 0);
  if (!isLater(log.lastElementChild)) return log.append(row);
  let [low, high] = [0, log.childElementCount - 1];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isLater(log.children[middle])) high = middle;
    else low = middle + 1;
  }
  log.children[low].before(row);
}

/**
 * @param {HTMLElement} log
 * @param {Entry[]} entries
 */
function append(log, entries) {
  const mostLines = Number(log.dataset.most);
  if (log.childElementCount + entries.length > mostLines) log.dataset.cut = `Only the last ${mostLines.toLocaleString()} lines are shown. A search and a download cover the rest.`;
  const rows = entries.slice(-mostLines).map(({ podName, content }) => {
    const space = content.indexOf(" ");
    const text = content.slice(space + 1).replace(terminalCodes, "");
    const time = new Date(content.slice(0, space));
    const row = element("div", "");
    times.set(row, time.getTime());
    row.append(element("time", clock(time)));
    if ("ofMany" in log.dataset) row.append(Object.assign(element("span", "", "pod"), { title: podName }));
    row.append(element("span", text.length > longestLine ? `${text.slice(0, longestLine)}…` : text));
    return row;
  });
  const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 24;
  for (const row of rows) insert(log, row);
  nameSteps();
  for (let extra = log.childElementCount - mostLines; extra > 0; extra--) log.firstElementChild?.remove();
  if (isAtEnd) log.scrollTop = log.scrollHeight;
}

/**
 * @param {HTMLElement} log
 * @param {AbortSignal} signal
 */
async function read(log, signal) {
  const response = await fetch(log.dataset.log ?? "", { signal });
  if (!response.ok || !response.body) throw new Error((await response.json()).message);
  log.replaceChildren();
  const searches = "searches" in log.dataset;
  log.dataset.note = searches ? "No line has it so far." : "Nothing has been printed yet.";
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const texts = (rest + piece.value).split("\n");
    rest = texts.pop() ?? "";
    const lines = texts.filter(Boolean).map((text) => /** @type {Line} */ (JSON.parse(text)));
    if (lines.length) log.dataset.note = "";
    append(log, lines.flatMap((line) => line.result ?? []));
    const failure = lines.find((line) => line.error)?.error;
    if (failure) throw new Error(failure.message);
  }
  complete.add(log);
  if (!log.childElementCount) log.dataset.note = searches ? "No line has it." : "There is no log: nothing was printed, or it was not kept.";
}

function update() {
  nameSteps();
  for (const [log, control] of reading) {
    if (log.isConnected && !document.hidden) continue;
    control.abort();
    reading.delete(log);
  }
  for (const log of all("[data-log]")) {
    if (document.hidden || reading.has(log) || complete.has(log)) continue;
    const control = new AbortController();
    reading.set(log, control);
    read(log, control.signal).catch((/** @type {Error} */ error) => {
      if (control.signal.aborted) return;
      log.dataset.note = `${error.message}. Trying again…`;
      setTimeout(() => reading.get(log) === control && reading.delete(log) && update(), 5000);
    });
  }
}

document.addEventListener("rendered", update);
document.addEventListener("visibilitychange", update);
