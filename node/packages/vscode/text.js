// Other people's text, made fit to show.

/** What could reorder or hide text. Emoji and several scripts need the two joiners. */
const HIDDEN = /(?![\n\t]|\u200c|\u200d)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\u{e0000}-\u{e007f}]/gu;
const KEY = /^0x[0-9a-f]{64}$/;

/** Spells out every hidden character. @param {string} text */
function visible(text) {
  return text.replace(HIDDEN, (it) => `\\u{${it.codePointAt(0)?.toString(16)}}`);
}

/**
 * One line for a label or a message. There VS Code makes a link of `[…](…)`, which can run a
 * command, and an icon of `$(…)`. A space before the bracket leaves both as text.
 * @param {string} text
 */
function line(text, limit = 200) {
  const letters = [...visible(text).replace(/\s+/g, " ").trim()];
  const start = letters.slice(0, limit).join("") + (letters.length > limit ? "…" : "");
  return start.replace(/([\]$])\(/g, "$1 (");
}

/** Sets lines apart from ours, which begin at the margin. @param {string} text */
function quoted(text) {
  return visible(text).replace(/^/gm, "  │ ");
}

/** @typedef {{ address: string, name?: string | null, listed_as?: string | null }} Person */

/** The name that the owner saved, or a roster's, and never one that is only claimed. @param {Person} person */
function who({ address, name, listed_as }) {
  const short = KEY.test(address) ? `${address.slice(0, 10)}…${address.slice(-4)}` : address;
  return line(name ?? listed_as ?? short);
}

/** The same for an author, who may have signed nothing. @param {Person} person */
function author(person) {
  return who(person) + (KEY.test(person.address) ? "" : " (unverified)");
}

/** @param {number} seconds */
function date(seconds) {
  const style = /** @type {const} */ ({ dateStyle: "medium", timeStyle: "short" });
  return new Date(seconds * 1000).toLocaleString(undefined, style);
}

/** @param {string[]} warnings */
function warned(warnings) {
  return warnings.map((warning) => `Warning: ${line(warning, Infinity)}\n`).join("");
}

module.exports = { author, date, line, quoted, visible, warned, who };
