// What the other scripts share: finding elements, reading a page, and telling the person.

export const CLOSED = "hnode ui has stopped. Run it again for a new link.";

/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
];

let toastTimer = 0;

/**
 * @param {string} selector
 * @param {ParentNode} root
 * @returns {HTMLElement[]}
 */
export function all(selector, root = document) {
  return [...root.querySelectorAll(selector)].filter((found) => found instanceof HTMLElement);
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {(string | Node)[]} children
 */
export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** @param {string} text For a moment. */
export function toast(text) {
  const [output] = all("#toast");
  if (!output) return;
  if (output.textContent !== text) output.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => output.replaceChildren(), 4000);
}

/**
 * Shows `parts` until the person dismisses them.
 * @param {(string | Node)[]} parts
 */
export function notify(...parts) {
  const dismiss = element("button", "", "Dismiss");
  const notice = element("div", "notice", ...parts, dismiss);
  dismiss.addEventListener("click", () => notice.remove());
  all("#notices")[0]?.append(notice);
  return notice;
}

/**
 * Fills in what only the browser knows: the person's clock, and text that HTML cannot carry.
 * @param {ParentNode} root
 */
export function complete(root) {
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
  for (const due of all("[data-due]", root)) {
    // With a time and no zone, this is the end of that day here.
    if (new Date(`${due.dataset.due}T23:59:59`) >= new Date()) continue;
    due.className = "chip blocked";
    due.textContent = `overdue since ${due.dataset.due}`;
  }
  for (const field of all("[data-exact]", root))
    field.textContent = JSON.parse(field.dataset.exact ?? "");
}

/** @param {Response} response */
export async function parse(response) {
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  complete(page);
  return page;
}
