// Copying, live updates, and the look of a form that is on its way. Every page works without these.
"use strict";

const POLL_MS = 1500;
// A page that is slow to make is asked for less often.
const REST_FACTOR = 10;

let toastTimer = 0;

const liveRegions = [...document.querySelectorAll("[data-live]")].filter((region) => region instanceof HTMLElement);
// Each region as the server last sent it, which using the page does not change.
const served = new Map(liveRegions.map((region) => [region, region.innerHTML]));

/** @param {string} text */
function say(text) {
  const toast = document.querySelector(".toast");
  if (!toast) return;
  toast.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast.replaceChildren(), 3000);
}

/** @param {HTMLElement} button */
async function copy(button) {
  const text = button.dataset.copy ?? "";
  try {
    await navigator.clipboard.writeText(text);
    say("say" in button.dataset ? `Copied ${text}` : "Copied");
  } catch {
    // Browsers keep the clipboard from pages that came over plain HTTP.
    prompt("Copy this:", text);
  }
}

/** Tells a control from the others of its region, also after its row has moved. @param {Element} control */
function identity(control) {
  const attributes = ["href", "value", "aria-label", "data-copy"].map((name) => control.getAttribute(name));
  const place = [control.closest("tr")?.querySelector("a")?.href, control.closest("form")?.getAttribute("action")];
  return JSON.stringify([control.tagName, attributes, place]);
}

/** Keeps the keyboard's place, and what was opened or closed. @param {HTMLElement} region @param {HTMLElement} fresh */
function replace(region, fresh) {
  const focused = region.contains(document.activeElement) ? document.activeElement : null;
  const wanted = focused && identity(focused);
  const alike = () => [...region.querySelectorAll(focused?.tagName ?? "a")].filter((it) => identity(it) === wanted);
  const rank = focused ? alike().indexOf(focused) : -1;
  const [folds, freshFolds] = [region, fresh].map((it) => it.querySelectorAll("details"));
  if (folds.length === freshFolds.length) folds.forEach((fold, index) => (freshFolds[index].open = fold.open));
  region.replaceChildren(...fresh.childNodes);
  if (!focused) return;
  const successor = alike()[rank];
  // Never a different control, which the next key would press.
  if (!successor) region.tabIndex = -1;
  (successor instanceof HTMLElement ? successor : region).focus({ preventScroll: true });
}

/** @param {HTMLElement[]} regions @returns {Promise<boolean>} */
async function refresh(regions) {
  const response = await fetch(regions[0].dataset.live || location.href);
  if (response.status === 401) location.reload();
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const region of regions) {
    const fresh = page.getElementById(region.id);
    if (!fresh) return false;
    const selection = getSelection();
    const isSelected = selection && !selection.isCollapsed && selection.containsNode(region, true);
    const isInUse = isSelected || region.querySelector(":active, [aria-busy]");
    if (isInUse || fresh.innerHTML === served.get(region)) continue;
    served.set(region, fresh.innerHTML);
    replace(region, fresh);
  }
  return true;
}

/** @param {HTMLElement[]} regions */
async function keepLive(regions) {
  const toggle = document.querySelector("button.live");
  let tookMs = 0;
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, Math.min(Math.max(POLL_MS, REST_FACTOR * tookMs), 30000)));
    if (document.hidden || toggle?.ariaPressed === "false") continue;
    const began = performance.now();
    const isFresh = await refresh(regions).catch(() => false);
    tookMs = performance.now() - began;
    toggle?.classList.toggle("lost", !isFresh);
    if (toggle?.ariaPressed === "true") toggle.textContent = isFresh ? "Live" : "Reconnecting…";
  }
}

document.addEventListener("click", ({ target }) => {
  const button = target instanceof Element && target.closest("button");
  if (!button) return;
  if ("copy" in button.dataset) void copy(button);
  if (button.classList.contains("live")) {
    const resumes = button.ariaPressed === "false";
    button.ariaPressed = String(resumes);
    button.textContent = resumes ? "Live" : "Paused";
  }
});

document.addEventListener("submit", (event) => {
  if (event.submitter?.ariaBusy) event.preventDefault();
  event.submitter?.setAttribute("aria-busy", "true");
});

// The back button brings a page back as it was left.
addEventListener("pageshow", () => {
  for (const button of document.querySelectorAll("[aria-busy]")) button.removeAttribute("aria-busy");
});

// A reload must repeat neither the news, nor the form that this page answers.
const address = new URL(location.href);
for (const news of ["done", "count", "status", "kept"]) address.searchParams.delete(news);
history.replaceState(null, "", address);

if (liveRegions.length > 0) void keepLive(liveRegions);
