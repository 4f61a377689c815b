// @ts-check
// Filters become addresses, and actions become requests to the REST routes.
import { all, on, toast } from "./dom.js";
import { refresh, visit } from "./live.js";
import { inFull } from "./times.js";

/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Control */
/** @typedef {{[field: string]: string | number | boolean | string[] | Body}} Body */

/** @param {Control} control */
const textOf = (control) => (control.type === "datetime-local" && control.value ? new Date(control.value).toISOString() : control.value);

/** @param {Control} control */
const isChanged = (control) => (control instanceof HTMLSelectElement ? !control.selectedOptions[0]?.defaultSelected : control.value !== control.defaultValue);

/**
 * See Input in actions.go.
 * @param {HTMLFormElement} form
 */
function bodyOf(form) {
  /** @type {Body} */
  const body = {};
  for (const control of /** @type {Control[]} */ (all("[data-field]", form))) {
    const { field = "", pair, entry, always } = control.dataset;
    const path = field.split(".");
    const name = path.pop() ?? "";
    const owner = path.reduce((outer, key) => /** @type {Body} */ (outer[key] ??= {}), body);
    if (pair) {
      if (always || isChanged(control)) /** @type {string[]} */ (owner[name] ??= []).push(`${pair}=${control.value}`);
    } else if (entry) {
      owner[name] = JSON.stringify({ ...JSON.parse(String(owner[name] ?? "{}")), [entry]: control.value });
    } else if (control instanceof HTMLInputElement && control.type === "checkbox") {
      owner[name] = control.checked;
    } else if (control.value) {
      owner[name] = control.type === "number" ? Number(control.value) : textOf(control);
    }
  }
  return body;
}

/** The request that each form has been told the size of. @type {WeakMap<HTMLFormElement, string>} */
const counted = new WeakMap();

/**
 * Gives the reason for a refusal, or what the user must see before the request is carried out, or nothing.
 * @param {HTMLFormElement} form
 */
async function send(form) {
  const body = JSON.stringify(bodyOf(form));
  const dryRun = counted.get(form) === body ? "" : form.dataset.dryRun;
  const response = await fetch(dryRun || form.action, { method: form.dataset.method, headers: { "Content-Type": "application/json" }, body });
  /** @type {{message?: string, times?: string[], alreadyRun?: number, metadata?: {name: string, uid: string}}} */
  const answer = await response.json();
  if (response.status === 401) location.reload();
  if (!response.ok) return answer.message || response.statusText;
  if (answer.alreadyRun && !answer.times?.length) return `There is nothing to run: all ${answer.alreadyRun.toLocaleString()} ticks in this range have had their run, or are queued.`;
  if (dryRun && answer.times) {
    counted.set(form, body);
    const [first, last] = [answer.times[0], answer.times[answer.times.length - 1]].map((time) => inFull(new Date(time)));
    const others = answer.alreadyRun ? ` ${answer.alreadyRun.toLocaleString()} more have had their run.` : "";
    return `Ticks to run in this range: ${answer.times.length.toLocaleString()}, from ${first} to ${last}.${others} Press again to queue them.`;
  }
  if (form.dataset.leadsTo && answer.metadata) {
    location.assign(`${form.dataset.leadsTo}${answer.metadata.name}?uid=${answer.metadata.uid}`);
    await new Promise((resolve) => addEventListener("pageshow", resolve, { once: true })); // The button stays off until then.
  }
  form.closest("dialog")?.close();
  form.reset();
  await refresh();
  return "";
}

on("submit", "form[data-method]", async (/** @type {HTMLFormElement} */ form, event) => {
  event.preventDefault();
  const buttons = /** @type {HTMLButtonElement[]} */ (all("button[type=submit]", form));
  buttons.forEach((button) => (button.disabled = true));
  const refusal = await send(form).catch(() => "Wakeline did not answer. The request may or may not have been carried out.");
  buttons.forEach((button) => (button.disabled = false));
  const place = form.querySelector(".refusal");
  if (place?.isConnected) place.textContent = refusal;
  else if (refusal) toast(refusal);
});

// The first click may have put another button in its place, as Resume in that of Suspend.
on("click", "form[method=post] [type=submit]", (_, event) => event.detail > 1 && event.preventDefault());

// A value of one line is sent by Enter, as from an input. Shift and Enter begin a second.
on("keydown", "form[data-method] textarea", (/** @type {HTMLTextAreaElement} */ field, event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || field.value.includes("\n")) return;
  event.preventDefault();
  if (!field.form?.querySelector("[type=submit]:disabled")) field.form?.requestSubmit();
});

/** @param {HTMLFormElement} form */
function filter(form) {
  const address = new URL(form.action);
  for (const control of /** @type {Control[]} */ (all("[name]", form))) {
    if (control.name === "age" && control.value === "range") address.searchParams.set("since", new Date(Date.now() - 86400000).toISOString());
    else if (control.value.trim()) address.searchParams.set(control.name, textOf(control).trim());
  }
  if (address.href !== location.href) visit(address);
}

on("change", "form[data-filters]", filter);
on("submit", "form[data-filters]", (/** @type {HTMLFormElement} */ form, event) => {
  event.preventDefault();
  filter(form);
});

// A dialog opens without what was typed into it, or said in it, before it was cancelled.
on("click", "[data-opens]", (button) => {
  const dialog = /** @type {HTMLDialogElement} */ (document.getElementById(button.dataset.opens ?? ""));
  for (const form of /** @type {HTMLFormElement[]} */ (all("form", dialog))) {
    form.reset();
    counted.delete(form);
  }
  for (const refusal of all(".refusal", dialog)) refusal.textContent = "";
  dialog.showModal();
});
on("click", "[data-closes]", (button) => button.closest("dialog")?.close());
on("click", "#toast", () => toast(""));

on("click", "html", (_, event) => {
  for (const menu of all(".menu[open]")) {
    if (!(event.target instanceof Node && menu.firstElementChild?.contains(event.target))) menu.removeAttribute("open");
  }
});

// The choice is a cookie, so that the server can render it and no page starts in the wrong one.
on("click", "[data-theme-switch]", () => {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  document.cookie = `wakeline-theme=${root.dataset.theme}; path=${root.dataset.base}/; samesite=lax; max-age=${root.dataset.theme === system ? 0 : 31536000}`;
});
