// Keeps the page current, sends its forms in place, and adds keys. The server makes all HTML.

const POLL_MS = 1000;
/** Agents' states and "5 min. ago" change with no commit, so some polls look anyway. */
const POLLS_A_LOOK = 10;
const CLOSED = "hnode ui has stopped. Run it again for a new link.";
/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
];

/** Counts the forms sent, so that a look which one of them overtook is thrown away. */
let posts = 0;
let posting = false;
let toastTimer = 0;
/** @type {Element | undefined} Where the last click, or a double click's first half, landed. */
let clicked;

/**
 * @param {string} selector
 * @param {ParentNode} root
 * @returns {HTMLElement[]}
 */
function all(selector, root = document) {
  return [...root.querySelectorAll(selector)].filter((found) => found instanceof HTMLElement);
}

/** @param {string} text */
function toast(text) {
  const [output] = all("#toast");
  if (!output) return;
  if (output.textContent !== text) output.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => output.replaceChildren(), 2500);
}

/** @param {ParentNode} root */
function localizeTimes(root) {
  const relative = new Intl.RelativeTimeFormat("en", { style: "short" });
  for (const time of all("time[data-at]", root)) {
    const date = new Date(Number(time.dataset.at) * 1000);
    const ahead = (date.getTime() - Date.now()) / 1000;
    const unit = UNITS.find(([, seconds]) => Math.abs(ahead) >= seconds);
    time.title = date.toLocaleString();
    if (!unit) time.textContent = "just now";
    else if (Math.abs(ahead) > 14 * 86400) time.textContent = date.toLocaleDateString();
    else time.textContent = relative.format(Math.round(ahead / unit[1]), unit[0]);
  }
}

/** @param {Response} response */
async function parse(response) {
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  localizeTimes(page);
  return page;
}

/**
 * Replaces each live part that differs in `page`, and keeps the focus where it was.
 * @param {Document} page
 */
function update(page) {
  let whole = true;
  for (const fresh of all("[data-live]", page)) {
    const stale = document.getElementById(fresh.id);
    if (!stale || stale.isEqualNode(fresh)) continue;
    // Not under a dialog, nor between the two halves of a click.
    if (stale.querySelector(":popover-open, :active")) {
      whole = false;
      continue;
    }
    const focused = stale.contains(document.activeElement) ? document.activeElement : null;
    stale.replaceWith(fresh);
    const href = focused?.getAttribute("href");
    const same = (/** @type {HTMLElement} */ it) =>
      href ? it.getAttribute("href") === href : it.isEqualNode(focused);
    all("a, button", fresh).find(same)?.focus({ preventScroll: true });
  }
  if (whole) document.body.dataset.commit = page.body.dataset.commit;
}

/** @param {boolean} anyway Whether to look even if nothing was committed. */
async function look(anyway) {
  const unread = document.querySelector("#unread");
  if (unread instanceof HTMLInputElement) {
    await fetch("read", { method: "POST", body: new URLSearchParams({ id: unread.value }) });
    unread.remove();
  }
  const pulse = await fetch("pulse");
  if (!pulse.ok) throw new Error(CLOSED);
  // Of a draft's page only the tabs are live, and its list has those for far less work.
  const live = document.querySelector("main [data-live]");
  if ((await pulse.text()) === document.body.dataset.commit && !(live && anyway) && !unread) return;
  const before = posts;
  const response = await fetch(live ? location.href : "drafts");
  const page = await parse(response);
  if (response.ok && posts === before) update(page);
}

async function follow() {
  for (let polls = 1; ; polls++) {
    if (!document.hidden && !posting)
      await look(polls % POLLS_A_LOOK === 0).catch(() => toast(CLOSED));
    await new Promise((wake) => setTimeout(wake, POLL_MS));
  }
}

/**
 * Sends a form. A refusal is shown in it, so that what was typed is not lost.
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
async function post(form, button) {
  const body = new URLSearchParams(
    [...new FormData(form, button)].map(([name, value]) => [name, String(value)]),
  );
  const response = await fetch(form.getAttribute("action") ?? "", { method: "POST", body });
  const page = await parse(response);
  for (const old of all(".problem")) old.remove();
  if (!response.ok) {
    const [problem] = all(".problem", page);
    if (!problem) return toast(CLOSED);
    form.append(problem);
    return problem.scrollIntoView({ block: "nearest" });
  }
  const moved = new URL(response.url).pathname !== location.pathname;
  const line = button?.closest(".lines li")?.id;
  const unsent = document.querySelector(".composer textarea");
  history.replaceState(null, "", response.url);
  document.title = page.title;
  document.body.replaceWith(page.body);
  if (unsent && !form.contains(unsent)) all(".composer textarea")[0]?.replaceWith(unsent);
  if (moved) scrollTo(0, 0);
  const next = line ? `#${line} .number` : form.matches(".composer") ? "#message" : "#main";
  all(next)[0]?.focus({ preventScroll: true });
}

/** @param {Element} line */
function edit(line) {
  const template = document.querySelector("#editor");
  const number = line.querySelector(".number:enabled");
  if (!(template instanceof HTMLTemplateElement && number instanceof HTMLButtonElement)) return;
  // One edit at a time: saving renumbers the lines.
  if (!document.querySelector(".editor")) {
    line.append(template.content.cloneNode(true));
    line.querySelector("[name=line]")?.setAttribute("value", number.value);
    line.querySelector("textarea")?.append(line.querySelector(".text")?.textContent ?? "");
    lockDraft(true);
  }
  all(".editor textarea")[0]?.focus();
}

/**
 * While a line is open, what is on the screen is not what would be sent.
 * @param {boolean} locked
 */
function lockDraft(locked) {
  for (const part of all("#approve button, #change button, .strike")) part.inert = locked;
}

/** @param {number} by */
function step(by) {
  const stops = all("[data-step]");
  const at = stops.findIndex((stop) => stop.contains(document.activeElement));
  stops[at < 0 ? 0 : at + by]?.focus();
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement)) return;
  event.preventDefault();
  if (posting) return;
  posting = true;
  posts++;
  event.submitter?.setAttribute("aria-busy", "true");
  await post(form, event.submitter).catch(() => toast(CLOSED));
  event.submitter?.removeAttribute("aria-busy");
  posting = false;
});

document.addEventListener("reset", ({ target }) => {
  if (!(target instanceof HTMLElement && target.matches(".editor"))) return;
  all(".number", target.parentElement ?? target)[0]?.focus();
  target.remove();
  lockDraft(false);
});

document.addEventListener("click", (event) => {
  const { target } = event;
  if (!(target instanceof Element)) return;
  // A double click's second half could land on a button that the first has moved there.
  if (event.detail > 1 && target.closest("button")) return event.preventDefault();
  if (event.detail === 1) clicked = target;
  const text = target.closest("[data-copy]")?.getAttribute("data-copy");
  if (text) {
    navigator.clipboard.writeText(text).then(
      () => toast("Copied"),
      () => toast("The browser did not allow copying."),
    );
  }
  if (target.matches(".number") && target.parentElement) edit(target.parentElement);
});

document.addEventListener("dblclick", () => {
  const line = clicked?.closest(".text")?.parentElement;
  if (line) edit(line);
});

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  // An input method uses Enter and Escape to choose characters.
  if (
    !(target instanceof Element) ||
    event.isComposing ||
    event.ctrlKey ||
    event.metaKey ||
    event.altKey
  )
    return;
  const editor = target.closest("form.editor");
  const stepping = target.matches("[data-step]:not(.turn)");
  if (editor instanceof HTMLFormElement && key === "Escape") editor.reset();
  else if (editor && target.matches("textarea") && key === "Enter" && !event.shiftKey)
    all(".primary", editor)[0]?.click();
  else if (target.closest("input, textarea, [popover]")) return;
  else if (key === "j" || (stepping && key === "ArrowDown")) step(1);
  else if (key === "k" || (stepping && key === "ArrowUp")) step(-1);
  else if (/^[1-6]$/.test(key) && !document.querySelector(".editor"))
    all("#tabs a")[Number(key) - 1]?.click();
  else return;
  event.preventDefault();
});

localizeTimes(document);
void follow();
