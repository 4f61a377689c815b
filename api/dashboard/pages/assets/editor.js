// @ts-check
// The editor. The server checks the text as it is typed, and renders its graph and what saving it would change.
import * as cm from "./codemirror.js";
import { complete } from "./completion.js";
import { all, on } from "./dom.js";
import { parse } from "./live.js";

/** @typedef {{line: number, message: string, warning?: boolean}} Remark */

const pauseMilliseconds = 300;
const [host, page, remarks] = ["#editor", "#draft", "#remarks"].map((selector) => all(selector)[0]);
const dialog = /** @type {HTMLDialogElement} */ (all("#saving")[0]);
const base = document.documentElement.dataset.base;
const begunWith = host.dataset.text ?? "";

let request = new AbortController();
let timer = 0;
let isSaved = false;
/** The text that the dialog shows the review of, and what makes a second submission of it harmless. */
let reviewed = { text: "", key: "" };

/**
 * @param {string} route
 * @param {{text: string, base?: string}} draft
 * @param {RequestInit} options
 */
async function post(route, draft, options) {
  const response = await fetch(`${base}/drafts/${route}`, { method: "POST", body: JSON.stringify({ ...page.dataset, ...draft }), ...options });
  const answer = await response.json();
  if (response.status === 401) throw new Error("You have been signed out. Sign in again in another tab, and your text stays here.");
  if (!response.ok) throw new Error(answer.message);
  return answer;
}

/** @param {Remark[]} found */
function show(found) {
  const lineOf = (/** @type {Remark} */ remark) => view.state.doc.line(Math.max(1, Math.min(view.state.doc.lines, remark.line)));
  view.dispatch(cm.setDiagnostics(view.state, found.map((remark) => {
    const { from, to, text } = lineOf(remark);
    return { from: from + text.length - text.trimStart().length, to, severity: remark.warning ? "warning" : "error", message: remark.message };
  })));
  remarks.replaceChildren(...found.map((remark) => {
    const row = Object.assign(document.createElement("li"), { className: `message ${remark.warning ? "warning" : "failed"}` });
    row.textContent = (remark.line ? `Line ${remark.line}: ` : "") + remark.message;
    row.addEventListener("click", () => goTo(lineOf(remark).to));
    return row;
  }));
  if (!found.length) remarks.append(Object.assign(document.createElement("li"), { textContent: "Nothing is wrong with it." }));
}

/** @param {number} place */
function goTo(place) {
  view.dispatch({ selection: { anchor: place }, scrollIntoView: true });
  view.focus();
}

/** Gives the form that would save the text, unless that is refused or has changed meanwhile. */
async function check() {
  clearTimeout(timer);
  request.abort();
  const { signal } = (request = new AbortController());
  try {
    const answer = await post("check", { text: view.state.doc.toString() }, { signal });
    const fresh = parse(answer.markup);
    show(answer.remarks);
    all("#preview")[0].replaceWith(all("#preview", fresh)[0]);
    return all("#saving-form", fresh)[0];
  } catch (error) {
    if (!signal.aborted) show([{ line: 0, message: `It could not be checked: ${/** @type {Error} */ (error).message}` }]);
  }
}

async function review() {
  const text = view.state.doc.toString();
  const form = await check();
  if (!form) return remarks.scrollIntoView({ block: "nearest" });
  reviewed = { text, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
  dialog.replaceChildren(form);
  dialog.showModal();
}

on("click", "#review", review);

on("submit", "#saving-form", async (/** @type {HTMLFormElement} */ form, event) => {
  event.preventDefault();
  const [button] = /** @type {HTMLButtonElement[]} */ (all("[type=submit]", form));
  const draft = { text: reviewed.text, base: String(new FormData(form).get("base") ?? page.dataset.base) };
  button.disabled = true;
  try {
    const saved = await post("save", draft, { headers: { "Idempotency-Key": reviewed.key } });
    isSaved = true;
    location.assign(saved.address);
  } catch (error) {
    all(".refusal", form)[0].textContent = /** @type {Error} */ (error).message;
    button.disabled = false;
  }
});

addEventListener("beforeunload", (event) => isSaved || view.state.doc.toString() === begunWith || event.preventDefault());

const schema = fetch(`${base}/schema.json`).then((response) => response.json());

/** @param {{pos: number, explicit: boolean, state: {doc: object, sliceDoc: (from: number, to: number) => string}}} at */
async function suggest({ pos, explicit, state }) {
  const kind = /^kind: *["']?(\w+)/m.exec(String(state.doc))?.[1] ?? "";
  const { typed, options } = complete(await schema, state.sliceDoc(0, pos), kind);
  return typed || explicit ? { from: pos - typed.length, options, validFor: /^\w*$/ } : null;
}

const raised = { backgroundColor: "var(--surface)", color: "var(--text)", border: "1px solid var(--line)" };
const look = cm.EditorView.theme({
  "&": { height: "100%" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "1.5" },
  ".cm-content": { caretColor: "var(--text)" },
  ".cm-gutters": { backgroundColor: "var(--sunken)", color: "var(--quiet)", borderColor: "var(--line)" },
  ".cm-activeLine": { backgroundColor: "color-mix(in srgb, var(--quiet) 9%, transparent)" },
  ".cm-tooltip, .cm-panels": raised,
  ".cm-button, .cm-textfield": { ...raised, backgroundImage: "none" },
});
const colours = cm.HighlightStyle.define([
  { tag: cm.tags.propertyName, color: "var(--accent)" },
  { tag: cm.tags.string, color: "var(--green)" },
  { tag: cm.tags.comment, color: "var(--quiet)" },
]);

// Only a shadow root takes the editor's styles under the page's content security policy. Tab leaves it, unless it completes.
const root = host.attachShadow({ mode: "open" });
const view = new cm.EditorView({
  doc: begunWith, parent: root, root,
  extensions: [
    cm.lineNumbers(), cm.foldGutter(), cm.lintGutter(), cm.highlightActiveLine(), cm.highlightSpecialChars(), cm.bracketMatching(), cm.history(),
    cm.yaml(), cm.syntaxHighlighting(colours), look, cm.autocompletion({ override: [suggest], icons: false }),
    cm.EditorView.contentAttributes.of({ "aria-label": "The manifest" }),
    cm.keymap.of([
      { key: "Mod-s", run: () => Boolean(review()) }, { key: "Tab", run: cm.acceptCompletion },
      ...cm.defaultKeymap, ...cm.historyKeymap, ...cm.searchKeymap, ...cm.lintKeymap,
    ]),
    cm.EditorView.updateListener.of((/** @type {{docChanged: boolean}} */ update) => {
      if (!update.docChanged) return;
      request.abort();
      clearTimeout(timer);
      timer = setTimeout(check, pauseMilliseconds);
    }),
  ],
});
check();
