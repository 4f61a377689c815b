// @ts-check
// An element's data-keys are the keys that press it. The rest are here.
import { all } from "./dom.js";
import { step } from "./replay.js";

let previous = "";

/** @param {number} by */
function moveFocus(by) {
  const rows = all(".menu[open] a").length ? all(".menu[open] a") : all("main .row");
  const at = rows.findIndex((row) => row === document.activeElement);
  rows[Math.max(0, Math.min(rows.length - 1, at + by))]?.focus();
}

/** @param {HTMLElement | undefined} element */
function press(element) {
  element?.focus();
  if (!(element instanceof HTMLInputElement)) element?.click();
}

function selectRow() {
  const row = document.activeElement?.closest("tr");
  if (row) all("[data-select]", row)[0]?.click();
}

/** @type {Record<string, () => void>} */
const commands = { j: () => moveFocus(1), k: () => moveFocus(-1), x: selectRow, "[": () => step(-1), "]": () => step(1) };
for (const tab of [1, 2, 3, 4, 5, 6, 7]) commands[tab] = () => press(all("#tabs a")[tab - 1]);

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const isTyping = target instanceof HTMLElement && target.matches("input:not([type=range], [type=checkbox]), select, textarea");
  const isEditing = target instanceof HTMLElement && target.matches("[data-editor]");
  if (isEditing || event.ctrlKey || event.metaKey || event.altKey || all("dialog[open]").length) return;
  if (isTyping) return key === "Escape" ? target.blur() : undefined;
  const find = (/** @type {string} */ keys) => all("[data-keys]").find((element) => element.dataset.keys === keys);
  const element = (key === "Escape" && all(".menu[open] summary")[0]) || find(`${previous} ${key}`) || find(key);
  previous = key;
  if (!element && !Object.hasOwn(commands, key)) return;
  event.preventDefault();
  if (element) press(element);
  else commands[key]();
});
