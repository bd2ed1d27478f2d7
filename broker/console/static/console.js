// Keeps a page's live parts up to date, and lets "/" reach the search field. Pages work without it.
"use strict";

/**
 * Whether replacing a part would take the focus or a selection away from the reader.
 * @param {Element} part
 */
function inUse(part) {
  const selection = getSelection();
  return part.contains(document.activeElement) || (selection !== null && !selection.isCollapsed && part.contains(selection.anchorNode));
}

/** @returns {Promise<boolean>} whether the broker answered with a page */
async function refresh() {
  const reply = await fetch(location.href, { signal: AbortSignal.timeout(20_000) });
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (!fresh.querySelector("main")) return false;
  const parts = [...document.querySelectorAll("[data-live]")];
  if (parts.some((part) => !fresh.getElementById(part.id))) location.reload(); // an error has come or gone
  for (const part of parts) {
    const next = fresh.getElementById(part.id);
    if (next && next.innerHTML !== part.innerHTML && !inUse(part)) part.replaceChildren(...next.childNodes);
  }
  return true;
}

/** @param {number} interval in milliseconds */
async function keepFresh(interval) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, interval));
    if (!document.hidden) document.getElementById("stale")?.toggleAttribute("hidden", await refresh().catch(() => false));
  }
}

const refreshMs = Number(document.body.dataset.refreshMs);
if (refreshMs > 0) keepFresh(refreshMs);

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search instanceof HTMLInputElement && !(event.target instanceof HTMLInputElement)) {
    event.preventDefault();
    search.focus();
  }
});
