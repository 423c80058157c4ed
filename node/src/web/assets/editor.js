// Editing a line of a draft.

import { all, element, notify, toast } from "./dom.js";
import { keep, key } from "./typed.js";

const FIXED =
  "This line holds the draft together. Edit the text under a heading, or strike a turn.";

/** @type {Element | undefined} Where the last click, or a double click's first half, landed. */
let clicked;

/**
 * A line's text, with its hidden characters as they are and not as they are shown.
 * @param {Element} line
 * @returns {string}
 */
function textOf(line) {
  const [text] = all(".text", line);
  return text?.dataset.raw ? JSON.parse(text.dataset.raw) : (text?.textContent ?? "");
}

/**
 * @param {Element} line
 * @param {string} typed
 */
function edit(line, typed = textOf(line)) {
  const template = document.querySelector("#editor");
  const number = line.querySelector(".number:enabled");
  if (!(template instanceof HTMLTemplateElement)) return;
  if (!(number instanceof HTMLButtonElement)) return toast(FIXED);
  // One edit at a time: saving renumbers the lines.
  if (all(".editor, #unsaved").length) toast("Save or cancel your other edit first.");
  else {
    line.append(template.content.cloneNode(true));
    line.querySelector("[name=line]")?.setAttribute("value", number.value);
    line.querySelector("textarea")?.append(typed);
    lockDraft(true);
  }
  const field = document.querySelector(".editor textarea");
  if (field instanceof HTMLTextAreaElement) {
    field.focus();
    field.selectionStart = field.value.length;
  }
}

/**
 * While a line is open, what is on the screen is not what would be sent.
 * @param {boolean} locked
 */
function lockDraft(locked) {
  for (const part of all("#approve button, #change button, [form=change]")) part.inert = locked;
}

/** Opens the edit that was left unsaved, on its own line if that is here and is as it was. */
function resume() {
  const kept = all("#draft").length && sessionStorage.getItem(key("edit"));
  all("#unsaved")[0]?.remove();
  if (!kept) return;
  const { id, was, typed } = JSON.parse(kept);
  const alike = all(".lines li").filter((it) => textOf(it) === was);
  const line = alike.find((it) => it.id === id) ?? (alike.length === 1 ? alike[0] : undefined);
  if (line) return edit(line, typed);
  const said = `You have not saved this edit of line ${id.slice(1)}, which is elsewhere or has changed:`;
  const notice = notify(element("p", "", said), element("pre", "", typed));
  notice.id = "unsaved";
  lockDraft(true);
  notice.lastElementChild?.replaceChildren("Throw it away");
  notice.lastElementChild?.addEventListener("click", close);
}

function close() {
  sessionStorage.removeItem(key("edit"));
  all("#unsaved")[0]?.remove();
  lockDraft(false);
}

document.addEventListener("input", ({ target }) => {
  const line = target instanceof HTMLTextAreaElement && target.closest(".lines li");
  if (line) keep("edit", JSON.stringify({ id: line.id, was: textOf(line), typed: target.value }));
});

// What was typed while a line is being saved would be drawn over.
document.addEventListener("beforeinput", (event) => {
  if (!(event.target instanceof Element && event.target.closest(".editor[aria-busy]"))) return;
  event.preventDefault();
  toast("That line is being saved.");
});

for (const name of ["reset", "sent"])
  document.addEventListener(name, ({ target }) => {
    if (!(target instanceof HTMLElement && target.matches(".editor"))) return;
    if (name === "sent") return sessionStorage.removeItem(key("edit"));
    all(".number", target.parentElement ?? target)[0]?.focus();
    target.remove();
    close();
  });

document.addEventListener("click", ({ target, detail }) => {
  if (!(target instanceof Element)) return;
  if (detail === 1) clicked = target;
  if (detail < 2 && target.matches(".number") && target.parentElement) edit(target.parentElement);
});

document.addEventListener("dblclick", () => {
  const line = clicked?.closest(".text")?.parentElement;
  if (line) edit(line);
});

/**
 * A draft is read over several pages and views, so a change between two of them must not pass unseen.
 * @param {boolean} isOurs Whether this page has just made the change.
 */
function compare(isOurs) {
  const now = document.querySelector("#approve [name=approval]")?.getAttribute("value");
  const before = sessionStorage.getItem(key("approval"));
  if (!now) return;
  keep("approval", now);
  if (isOurs || !before || before === now) return;
  const said = "This draft has been changed elsewhere since you last saw it. Read all of it again.";
  all("#draft")[0]?.after(element("p", "problem", said));
}

document.addEventListener("drawn", () => {
  compare(true);
  resume();
});
compare(false);
resume();
