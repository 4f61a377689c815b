// @ts-check
// Keeps the page as the server would render it now. It asks again and again rather than hold a connection open,
// since a browser has only six for a server, among all its tabs.
import { all, on, toast } from "./dom.js";
import { morph } from "./morph.js";
import { localise, setClock } from "./times.js";

const page = /** @type {HTMLElement} */ (document.getElementById("page"));

/** @typedef {{createHTML: (html: string) => string}} Policy */
/** @type {Policy} */
const asIs = { createHTML: (html) => html };
/** The one place where text becomes markup, and only the server's. @type {Policy} */
const markup = Reflect.get(window, "trustedTypes")?.createPolicy("page", asIs) ?? asIs;

/** @param {string} html must have come from the server. */
export const parse = (html) => new DOMParser().parseFromString(markup.createHTML(html), "text/html");

let request = new AbortController();
let timer = 0;
let isOutOfTouch = false;
/** An error has another frame than the page that was wanted, so that page is loaded anew. */
const showsProblem = Boolean(document.getElementById("problem"));
/** The address and the ETag of what is shown. */
let shown = { address: location.href, tag: "" };

/** Makes the page that of the address bar. A later call overtakes an earlier one. */
export async function refresh() {
  clearTimeout(timer);
  request.abort();
  const { signal } = (request = new AbortController());
  const began = performance.now();
  try {
    await load(location.href, signal);
    if (isOutOfTouch) toast("");
    isOutOfTouch = false;
  } catch {
    if (signal.aborted) return;
    isOutOfTouch = true;
    toast("Wakeline does not answer, so this page may be out of date. Trying again…");
  }
  schedule(performance.now() - began);
}

/**
 * @param {string} address
 * @param {AbortSignal} signal
 */
async function load(address, signal) {
  const isSame = address === shown.address;
  const headers = { Accept: "text/html", ...(isSame && shown.tag && { "If-None-Match": shown.tag }) };
  const response = await fetch(address, { headers, cache: "no-store", signal: AbortSignal.any([signal, AbortSignal.timeout(30000)]) });
  if (response.status === 304) return;
  if (response.status >= 500 || response.status === 429) throw new Error(response.statusText);
  const fresh = parse(await response.text());
  const freshPage = fresh.getElementById("page");
  // The session has ended, the page has gone, or the service has been upgraded.
  if (response.redirected || !response.ok || !freshPage || showsProblem || scriptOf(fresh) !== scriptOf(document)) return location.reload();
  // In a feed, the event that is being read would soon be pushed off the page.
  if (isSame && all(".audit details[open]").length) return;
  setClock(freshPage.dataset.now ?? "");
  localise(freshPage);
  morph(page, freshPage);
  document.title = fresh.title;
  shown = { address, tag: response.headers.get("ETag") ?? "" };
  if (!isSame) resetFilters();
  document.dispatchEvent(new Event("rendered"));
}

/** @param {Document} of */
const scriptOf = (of) => of.querySelector("script")?.getAttribute("src");

function resetFilters() {
  for (const form of /** @type {HTMLFormElement[]} */ (all("form[data-filters]"))) {
    if (!form.querySelector("input:focus")) form.reset();
  }
}

/** After Back, a field must not go on showing what was typed for the later address. */
function goBack() {
  all("form[data-filters] :focus")[0]?.blur();
  return refresh();
}

/** @param {number} took is how long the last request did. A slow page asks less often, so that it keeps no server busy. */
function schedule(took) {
  const every = Number(page.dataset.refresh);
  if (every && !document.hidden) timer = setTimeout(refresh, Math.max(every, Math.min(4 * took, 30000)));
}

/**
 * Goes to another address of the same page.
 * @param {string | URL} address
 * @param {"pushState" | "replaceState"} [how]
 */
export function visit(address, how = "pushState") {
  history[how](null, "", address);
  return refresh();
}

on("click", "a[href]", async (link, event) => {
  const target = new URL(link.getAttribute("href") ?? "", location.href);
  const isPlain = !(event.defaultPrevented || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey);
  // A page that does not refresh has nothing that a patch would keep.
  if (!isPlain || !Number(page.dataset.refresh) || link.hasAttribute("target") || target.pathname !== location.pathname || target.hash) return;
  event.preventDefault();
  const turnsPage = link.matches(".pager a") && !link.closest(".panel");
  const step = link.closest("#panel header") ? all(".stage .row[aria-current]")[0] : undefined;
  await visit(target);
  if (step?.isConnected && !document.getElementById("panel")) step.focus(); // The keyboard goes on from the step that was closed.
  if (turnsPage) scrollTo(0, 0);
});

export function start() {
  setClock(page.dataset.now ?? "");
  localise(page);
  setInterval(() => document.hidden || localise(page), 1000);
  addEventListener("popstate", goBack);
  document.addEventListener("visibilitychange", () => document.hidden || !Number(page.dataset.refresh) || refresh());
  document.dispatchEvent(new Event("rendered"));
  schedule(0);
}
