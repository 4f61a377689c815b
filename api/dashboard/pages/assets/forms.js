// @ts-check
// Filters become addresses, and actions become requests to the REST routes.
import { all, on, toast } from "./dom.js";
import { refresh, visit } from "./live.js";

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
    const { field = "", pair, entry } = control.dataset;
    const path = field.split(".");
    const name = path.pop() ?? "";
    const owner = path.reduce((outer, key) => /** @type {Body} */ (outer[key] ??= {}), body);
    if (pair) {
      if (isChanged(control)) /** @type {string[]} */ (owner[name] ??= []).push(`${pair}=${control.value}`);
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

/**
 * Gives the reason for a refusal, or nothing.
 * @param {HTMLFormElement} form
 */
async function send(form) {
  const response = await fetch(form.action, { method: form.dataset.method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(bodyOf(form)) });
  /** @type {{message?: string, metadata?: {name: string, uid: string}}} */
  const answer = await response.json();
  if (response.status === 401) location.reload();
  if (!response.ok) return answer.message || response.statusText;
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

on("click", "[data-opens]", (button) => /** @type {HTMLDialogElement} */ (document.getElementById(button.dataset.opens ?? "")).showModal());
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
