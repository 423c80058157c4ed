// Sends forms in place. Each goes at once, whichever others are under way, and its outcome is shown.

import { all, CLOSED, element, notify, parse, toast } from "./dom.js";
import { draw } from "./live.js";
import { sending } from "./typed.js";

/**
 * Shows why `form` was refused: in it, where what was typed still is, or else as a notice.
 * @param {HTMLFormElement} form
 * @param {HTMLElement} problem
 */
function refuse(form, problem) {
  const hasRoom = form.matches("[popover] *, :has(textarea, label)");
  if (!(hasRoom && form.checkVisibility()))
    return void notify(...all("h2", form).map((it) => element("p", "", it.textContent)), problem);
  form.append(problem);
  problem.scrollIntoView({ block: "nearest" });
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
async function post(form, button) {
  const fields = [...new FormData(form, button)].map(([name, value]) => [name, String(value)]);
  const [leads, forget] = ["leads" in form.dataset, sending(form)];
  for (const old of all(".problem", form)) old.remove();
  let response = await fetch(form.getAttribute("action") ?? "", {
    method: "POST",
    body: new URLSearchParams(fields),
    redirect: leads ? "follow" : "manual",
  });
  let page = await parse(response);
  if (!response.ok && !response.redirected && response.type !== "opaqueredirect")
    return refuse(form, all(".problem", page)[0] ?? element("p", "problem", CLOSED));
  forget();
  form.dispatchEvent(new Event("sent", { bubbles: true }));
  /** @type {HTMLElement | null} */ (form.closest(":popover-open"))?.hidePopover();
  if (!response.redirected) {
    const [told] = all(".notice", page);
    if (told) notify(...told.children);
    const onward = leads && all("#onward", page)[0]?.getAttribute("href");
    response = await fetch(onward || location.href);
    page = await parse(response);
  }
  if (!response.ok) return void notify("That is done, but this follows:", ...all(".problem", page));
  const moved = response.url !== location.href.replace(/#.*/, "");
  // A draft that was sent or discarded is nothing to go back to.
  if (moved) history[all("#draft").length ? "replaceState" : "pushState"](null, "", response.url);
  form.removeAttribute("aria-busy");
  draw(page, moved || all("#draft").length > 0);
  if (moved) scrollTo(0, 0);
  document.dispatchEvent(new Event("drawn"));
  const line = button?.closest(".lines li")?.id;
  const next = line ? `#${line} .number` : form.matches(".composer") ? "#message" : "#main";
  // The person may have gone on to something else meanwhile.
  const isIdle = document.activeElement === document.body || form.contains(document.activeElement);
  if (isIdle) all(next)[0]?.focus({ preventScroll: true });
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || form.getAttribute("method") !== "post") return;
  event.preventDefault();
  if (form.hasAttribute("aria-busy"))
    return toast("The last one is still under way. Try again then.");
  form.setAttribute("aria-busy", "true");
  await post(form, event.submitter).catch(() => refuse(form, element("p", "problem", CLOSED)));
  form.removeAttribute("aria-busy");
});

document.addEventListener(
  "toggle",
  ({ target }) => {
    if (!(target instanceof HTMLElement && target.popover)) return;
    const isOpen = target.matches(":popover-open");
    if (!isOpen) for (const old of all(".problem", target)) old.remove();
    else if (!target.contains(document.activeElement))
      all("textarea, input:not([type=hidden]), .buttons button", target)[0]?.focus();
  },
  true,
);

// The view that a form has drawn is not the one of the entry before it.
addEventListener("popstate", () => {
  if (document.body.dataset.drawn !== location.pathname + location.search) location.reload();
});
for (const name of ["DOMContentLoaded", "drawn"])
  document.addEventListener(name, () => {
    document.body.dataset.drawn = location.pathname + location.search;
  });

addEventListener("beforeunload", (event) => {
  if (all("form[aria-busy], [data-unkept]").length) event.preventDefault();
});
