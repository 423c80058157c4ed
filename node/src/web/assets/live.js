// Keeps the page current. The server makes all HTML, and marks the parts that may change by themselves.

import { all, CLOSED, element, notify, parse, toast } from "./dom.js";
import { restore } from "./typed.js";

const POLL_MS = 1000;
/** Agents' states and "5 min. ago" change with no commit, so some polls look anyway. */
const POLLS_A_LOOK = 10;

/** Counts the times that a form has drawn the page, so that a look which one overtook is thrown away. */
let drawings = 0;

/**
 * Whether the person is in the middle of something in `part`.
 * @param {HTMLElement} part
 */
function isInUse(part) {
  const chosen = getSelection();
  const typed = all("input:not([type=hidden], [type=checkbox]), textarea", part).some(
    (it) => it.matches(":focus, [name=code]") && "value" in it && it.value,
  );
  return (
    typed ||
    part.querySelector(":popover-open, :active, [aria-busy], form > .problem") ||
    (chosen?.isCollapsed === false && chosen.containsNode(part, true))
  );
}

/**
 * Replaces each live part that differs in `page`, and keeps the focus and the folds as they were.
 * @param {Document} page
 */
function update(page) {
  let whole = true;
  for (const fresh of all("[data-live]", page)) {
    const stale = document.getElementById(fresh.id);
    if (!stale) continue;
    const folds = all("details", stale);
    for (const [at, fold] of all("details", fresh).entries())
      fold.toggleAttribute("open", (folds[at] ?? fold).hasAttribute("open"));
    if (stale.isEqualNode(fresh)) continue;
    if (isInUse(stale)) {
      whole = false;
      continue;
    }
    const focused = stale.contains(document.activeElement) ? document.activeElement : null;
    stale.replaceWith(fresh);
    restore(fresh);
    const href = focused?.getAttribute("href");
    const same = (/** @type {HTMLElement} */ it) =>
      href ? it.getAttribute("href") === href : it.isEqualNode(focused);
    [fresh, ...all("a, button, input, [tabindex]", fresh)]
      .find(same)
      ?.focus({ preventScroll: true });
  }
  const [code] = all("#code:not(:has(> .problem))");
  const version = document.querySelector("#version");
  if (code && version && version.getAttribute("value") !== code.dataset.version) {
    const again = Object.assign(element("a", "", "Show it"), { href: "" });
    again.dataset.reload = "";
    code.prepend(element("p", "problem", "Newer code has come in place of this. ", again));
  }
  if (whole) document.body.dataset.pulse = page.body.dataset.pulse;
}

/**
 * Draws `page`, which a form has led to.
 * @param {Document} page
 * @param {boolean} isNew Whether it is another view than the one that is shown, or a changed draft.
 */
export function draw(page, isNew) {
  drawings++;
  const [view] = all("#view", page);
  if (isNew && view) {
    document.title = page.title;
    all("#view")[0]?.replaceWith(view);
    restore(view);
  }
  update(page);
}

/** What this page showed is no more. What was typed in it stays, to be copied. */
function gone() {
  const back = Object.assign(element("a", "", "Back to what waits for you"), { href: "waiting" });
  const what = all("#draft").length
    ? "This draft was sent or discarded"
    : "This was deleted or hidden";
  const said = element("p", "warning", `${what} since you opened it. `, back);
  said.id = "gone";
  said.role = "alert";
  all("#view")[0]?.prepend(said);
  for (const button of all("#view button:not([data-copy])")) button.setAttribute("disabled", "");
}

/** @param {boolean} anyway Whether to look even if the pulse is the same. */
async function look(anyway) {
  const [unread] = all("#unread");
  if (unread instanceof HTMLInputElement) {
    unread.remove();
    await fetch("read", { method: "POST", body: new URLSearchParams({ id: unread.value }) });
  }
  const pulse = await fetch("pulse");
  if (!pulse.ok) throw new Error(CLOSED);
  if ((await pulse.text()) === document.body.dataset.pulse && !anyway && !unread) return;
  const [before, isGone] = [drawings, all("#gone").length > 0];
  const url = new URL(isGone ? "drafts" : location.href, location.href);
  url.searchParams.set("live", "true");
  const response = await fetch(url);
  const page = await parse(response);
  // A form that is under way may be what has taken it away.
  if (drawings !== before || (!response.ok && all("[aria-busy]").length)) return;
  const isNoMore = response.status === 404 || (response.status < 500 && all("#draft").length > 0);
  if (response.ok) update(page);
  else if (isNoMore && !isGone) gone();
  else toast(all(".problem", page)[0]?.textContent ?? CLOSED);
}

export async function follow() {
  /** @type {HTMLElement | undefined} */
  let closed;
  for (let polls = 1; ; polls++) {
    try {
      if (!document.hidden) await look(polls % POLLS_A_LOOK === 0);
      closed?.remove();
      closed = undefined;
    } catch {
      closed ??= notify(element("p", "problem", CLOSED));
    }
    await new Promise((wake) => setTimeout(wake, POLL_MS));
  }
}
