// @ts-check
// Acts on the selected rows of a list, with one request for each. See bulk.go.
import { all, on } from "./dom.js";
import { refresh } from "./live.js";

const namesShown = 10;
const requestsAtOnce = 4;

const boxes = () => /** @type {HTMLInputElement[]} */ (all("[data-select]"));
const selected = () => boxes().filter((box) => box.checked);

/** @param {string} action */
const taking = (action) => selected().filter((box) => box.dataset.takes?.split(" ").includes(action));

/** The rows that the open dialog has named. The list may change behind it. @type {HTMLInputElement[]} */
let confirmed = [];

function update() {
  const count = selected().length;
  for (const bar of all("#bulk")) bar.hidden = !count && !bar.querySelector("dialog[open]");
  for (const text of all("[data-selected]")) text.textContent = `${count} selected`;
  for (const button of all("[data-bulk]")) button.hidden = !taking(button.dataset.bulk ?? "").length;
  for (const box of /** @type {HTMLInputElement[]} */ (all("[data-select-all]"))) {
    box.checked = count > 0 && count === boxes().length;
    box.indeterminate = count > 0 && !box.checked;
  }
}

on("change", "[data-select-all]", (/** @type {HTMLInputElement} */ every) => boxes().forEach((box) => (box.checked = every.checked)));
on("change", "[data-select], [data-select-all]", update);
document.addEventListener("rendered", update);
document.addEventListener("close", update, true);

on("click", "[data-bulk]", (button) => {
  const { bulk: action = "", opens = "" } = button.dataset;
  confirmed = taking(action);
  const [count, others] = [confirmed.length, selected().length - confirmed.length];
  const names = confirmed.slice(0, namesShown).map((box) => box.dataset.name);
  const dialog = /** @type {HTMLElement} */ (document.getElementById(opens));
  all("[data-question]", dialog)[0].textContent = `${action} ${count} ${all("#bulk")[0].dataset.noun}${count === 1 ? "" : "s"}?`;
  all("[data-names]", dialog)[0].textContent =
    names.join(", ") + (count > namesShown ? ` and ${count - namesShown} more.` : ".") + (others ? ` It does not apply to ${others} of the selected.` : "");
});

/**
 * Gives the reason for a refusal, or nothing.
 * @param {HTMLFormElement} form
 * @param {HTMLInputElement} box
 */
async function send(form, box) {
  const address = new URL(box.dataset.select ?? "", location.href);
  if (form.dataset.operation) address.pathname += `/${form.dataset.operation}`;
  const response = await fetch(address, { method: form.dataset.bulkMethod });
  return response.ok ? "" : String((await response.json()).message);
}

on("submit", "form[data-bulk-method]", async (/** @type {HTMLFormElement} */ form, event) => {
  event.preventDefault();
  const [button] = /** @type {HTMLButtonElement[]} */ (all("[type=submit]", form));
  const [waiting, count] = [confirmed, confirmed.length];
  /** @type {string[]} */
  const refusals = [];
  confirmed = [];
  button.disabled = true;
  const work = async () => {
    for (let box = waiting.shift(); box; box = waiting.shift()) {
      const refusal = await send(form, box).catch(() => "Wakeline did not answer. It may or may not have been done.");
      if (refusal) refusals.push(`${box.dataset.name}: ${refusal}`);
      else box.checked = false;
    }
  };
  await Promise.all(Array.from({ length: requestsAtOnce }, work));
  button.disabled = false;
  if (refusals.length) all(".refusal", form)[0].textContent = [`${count - refusals.length} of ${count} done. These stay selected:`, ...refusals].join("\n");
  else form.closest("dialog")?.close();
  await refresh();
});
