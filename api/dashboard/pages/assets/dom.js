// @ts-check

/**
 * Handles an event for the elements that match, now or later.
 * @template {keyof DocumentEventMap} K
 * @template {Element} [E=HTMLElement]
 * @param {K} type
 * @param {string} selector
 * @param {(element: E, event: DocumentEventMap[K]) => void} handle
 */
export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target instanceof Element ? event.target.closest(selector) : null;
    if (element) handle(/** @type {E} */ (element), event);
  });
}

/**
 * @template {Element} [E=HTMLElement]
 * @param {string} selector
 * @param {ParentNode} [within]
 * @returns {E[]}
 */
export function all(selector, within = document) {
  return /** @type {E[]} */ ([...within.querySelectorAll(selector)]);
}

/**
 * Shows a message at the foot of the window. No text takes it away.
 * @param {string} text
 */
export function toast(text) {
  for (const element of all("#toast")) {
    element.textContent = text;
    element.hidden = !text;
  }
}
