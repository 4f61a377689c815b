// @ts-check

/** The browser or a script sets these, never the server. */
const ownAttributes = new Set(["open", "style", "disabled"]);
/** A script says whether these show. */
const shownByScript = "#bulk, [data-bulk]";

/**
 * Makes an element like a fresh one, and keeps focus, scrolling, selection and what has been typed.
 * @param {Element} shown
 * @param {Element} fresh
 */
export function morph(shown, fresh) {
  if (shown.matches("[data-keep], dialog[open]") || shown.isEqualNode(fresh)) return;
  if (shown.matches(shownByScript)) fresh.toggleAttribute("hidden", shown.hasAttribute("hidden"));
  for (const name of shown.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !ownAttributes.has(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  morphChildren(shown, fresh);
}

/** @param {Node} node */
const idOf = (node) => (node instanceof Element && (node.getAttribute("id") || node.getAttribute("data-key"))) || "";

/**
 * Children with an id, or a data-key that no sibling has, are matched by it, and the others by their order.
 * @param {Element} shown
 * @param {Element} fresh
 */
function morphChildren(shown, fresh) {
  const byID = new Map([...shown.children].filter(idOf).map((child) => [idOf(child), child]));
  const unnamed = [...shown.childNodes].filter((child) => !idOf(child));
  const wanted = [...fresh.childNodes].map((child) => {
    const at = idOf(child) ? -1 : unnamed.findIndex((old) => old.nodeName === child.nodeName);
    const old = at < 0 ? byID.get(idOf(child)) : unnamed.splice(at, 1)[0];
    if (old?.nodeName !== child.nodeName) return child;
    if (old instanceof Element && child instanceof Element) morph(old, child);
    else if (old.nodeValue !== child.nodeValue) old.nodeValue = child.nodeValue;
    return old;
  });
  const kept = new Set(wanted);
  for (const child of [...shown.childNodes]) {
    if (!kept.has(child)) child.remove();
  }
  // Moving an element loses its focus and its scrolling, so text moves out of its way.
  let next = shown.firstChild;
  for (const child of wanted) {
    while (next && next !== child && !(next instanceof Element) && child instanceof Element) {
      const text = next;
      next = next.nextSibling;
      text.remove();
    }
    if (child === next) next = next.nextSibling;
    else shown.insertBefore(child, next);
  }
}
