// Keeps what is typed until it is sent, across links, reloads and new forms of the page.

import { all } from "./dom.js";

const FIELDS = "form[method=post] :is(textarea, input:not([type=hidden], [type=checkbox]))[id]";

/** @param {string} name Of something on this page, whichever of its views is shown. */
export function key(name) {
  // A link may have only the start of an id.
  const id = new URLSearchParams(location.search).get("id")?.slice(0, 12);
  return `${location.pathname} ${id} ${name}`;
}

/**
 * @param {string} name
 * @param {string} text
 */
export function keep(name, text) {
  try {
    sessionStorage.setItem(key(name), text);
  } catch {
    // Too long for the browser to keep, so leaving the page must ask first.
    document.body.dataset.unkept = "";
  }
}

/** @param {ParentNode} root */
function fields(root) {
  return all(FIELDS, root).filter(
    (it) => it instanceof HTMLInputElement || it instanceof HTMLTextAreaElement,
  );
}

/** @param {ParentNode} root */
export function restore(root) {
  const linked = new URLSearchParams(location.search);
  for (const field of fields(root).filter((it) => !linked.has(it.name)))
    field.value = sessionStorage.getItem(key(field.id)) ?? field.value;
}

/**
 * Notes what `form` holds. The function that this returns forgets it once it has been sent, apart
 * from what was typed meanwhile.
 * @param {HTMLFormElement} form
 */
export function sending(form) {
  const sent = fields(form).map((field) => ({ field, value: field.value, kept: key(field.id) }));
  return () => {
    for (const { field, value, kept } of sent) {
      if (field.value.startsWith(value)) field.value = field.value.slice(value.length);
      if (field.value) sessionStorage.setItem(kept, field.value);
      else sessionStorage.removeItem(kept);
      field.value ||= field.defaultValue;
    }
    for (const code of all("[name=code]", form)) Object.assign(code, { value: "" });
    delete document.body.dataset.unkept;
  };
}

// Escape, or a click beside a dialog, keeps its text. Cancel means to be rid of it.
document.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLButtonElement && target.popoverTargetAction === "hide")) return;
  if (target.form && !target.form.hasAttribute("aria-busy")) sending(target.form)();
});

document.addEventListener("input", ({ target }) => {
  const isField = target instanceof HTMLInputElement || target instanceof HTMLTextAreaElement;
  if (isField && target.matches(FIELDS)) keep(target.id, target.value);
});
