// Copying, live updates, and the look of a form that is on its way. Every page works without these.
"use strict";

const POLL_MS = 1500;
// A page that is slow to make is asked for less often.
const REST_FACTOR = 10;

let toastTimer = 0;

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
    const isInUse = isSelected || region.querySelector(":focus-visible, :active, [aria-busy]");
    if (!isInUse && fresh.innerHTML !== region.innerHTML) region.replaceChildren(...fresh.childNodes);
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

// A reload must not repeat the news.
const address = new URL(location.href);
if (address.searchParams.has("done")) {
  address.searchParams.delete("done");
  address.searchParams.delete("count");
  history.replaceState(null, "", address);
}

const liveRegions = [...document.querySelectorAll("[data-live]")].filter((region) => region instanceof HTMLElement);
if (liveRegions.length > 0) void keepLive(liveRegions);
