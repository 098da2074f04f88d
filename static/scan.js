// Keeps the live part of a page about scans up to date, by asking for the page again.

import { announce, enhance } from "./page.js";

// A large scan takes longer to count. Waiting this many times as long leaves the server's time to the scan.
const WAIT_FACTOR = 20;
const LONGEST_WAIT_MS = 30_000;

const live = () => document.getElementById("live");
const verdict = () => document.getElementById("verdict")?.textContent;

function replace(fresh) {
  enhance(fresh);
  if (fresh.isEqualNode(live()) || !getSelection().isCollapsed) return;
  const focused = live().contains(document.activeElement) && document.activeElement.href;
  const before = verdict();
  live().replaceWith(fresh);
  [...fresh.querySelectorAll("a")].find((link) => link.href === focused)?.focus({ preventScroll: true });
  if (verdict() !== before && !fresh.querySelector(".working")) announce(verdict());
}

async function fetchLivePart() {
  try {
    const response = await fetch(location.href, { redirect: "manual", signal: AbortSignal.timeout(LONGEST_WAIT_MS) });
    return new DOMParser().parseFromString(await response.text(), "text/html").getElementById("live");
  } catch {
    return null;
  }
}

async function refresh() {
  const began = performance.now();
  if (!document.hidden) {
    const fresh = await fetchLivePart();
    document.getElementById("not-live").hidden = Boolean(fresh);
    if (fresh) replace(fresh);
  }
  schedule(performance.now() - began);
}

function schedule(tookMs) {
  setTimeout(refresh, Math.min(Math.max(live().dataset.refreshSeconds * 1000, tookMs * WAIT_FACTOR), LONGEST_WAIT_MS));
}

schedule(0);
