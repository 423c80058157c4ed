// Starts the page, and adds the keys and the buttons that copy.

import { all, complete, toast } from "./dom.js";
import "./editor.js";
import "./forms.js";
import { follow } from "./live.js";
import { restore } from "./typed.js";

/** @param {number} by */
function step(by) {
  const stops = all("[data-step]");
  const at = stops.findLastIndex((stop) => stop.contains(document.activeElement));
  // With no stop in focus, it goes on from what is in sight.
  const first = stops.find((stop) => stop.getBoundingClientRect().top >= 0);
  (at < 0 ? first : stops[at + by])?.focus();
}

/**
 * What a key does that is pressed in `target`, if anything.
 * @param {KeyboardEvent} event
 * @param {Element} target
 * @returns {(() => void) | undefined}
 */
function action({ key, ctrlKey, metaKey, shiftKey }, target) {
  const [form, isTyping] = [target.closest("form"), target.matches("input, textarea, select")];
  const press = (/** @type {HTMLElement[]} */ [button]) => button && (() => button.click());
  if (form?.matches(".editor")) {
    if (key === "Escape") return () => form.reset();
    return isTyping && key === "Enter" && !shiftKey ? press(all(".primary", form)) : undefined;
  }
  if (ctrlKey || metaKey) {
    // With several ways to send it, the person must choose.
    const buttons = form ? all("button:not([type])", form) : [];
    if (key === "Enter" && buttons.length === 1) return press(buttons);
    const isUndo = key.toLowerCase() === "z" && !isTyping;
    return isUndo ? press(all(`${shiftKey ? "#redo" : "#undo"}:not([inert])`)) : undefined;
  }
  if (isTyping || target.closest("[popover]")) return;
  const stepping = target.matches(":is(a, button, .row)[data-step]");
  if (key === "j" || (stepping && key === "ArrowDown")) return () => step(1);
  if (key === "k" || (stepping && key === "ArrowUp")) return () => step(-1);
  if (key === "/") return () => all("[type=search]").at(-1)?.focus();
  return /^[1-7]$/.test(key) ? press(all("#tabs a").slice(Number(key) - 1)) : undefined;
}

document.addEventListener("keydown", (event) => {
  // An input method uses Enter and Escape to choose characters.
  if (!(event.target instanceof Element) || event.isComposing || event.altKey) return;
  const run = action(event, event.target);
  if (!run) return;
  event.preventDefault();
  run();
});

document.addEventListener("click", (event) => {
  const { target } = event;
  if (!(target instanceof Element)) return;
  // A double click's second half could land on a button that the first has moved there.
  if (event.detail > 1 && target.closest("button:not(#undo, #redo)")) return event.preventDefault();
  if (target.matches("[data-reload]")) {
    event.preventDefault();
    location.reload();
  }
  const text = target.closest("[data-copy]")?.getAttribute("data-copy");
  if (!text) return;
  navigator.clipboard.writeText(text).then(
    () => toast("Copied"),
    () => toast("The browser did not allow copying."),
  );
});

complete(document);
restore(document);
void follow();
