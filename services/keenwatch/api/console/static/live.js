// Keep the `data-live` parts of a page up to date by fetching the page again.
// Polling holds no connection, so it works with any number of tabs, behind any proxy and across replicas.

import { morph } from "./morph.js";
import { localize } from "./times.js";

export const UNREACHABLE = "The server cannot be reached.";
const EVERY_MS = 2000;
const PATIENCE_MS = 20000;

let request = null;
let version = {};

export async function refresh() {
  request?.abort();
  const mine = (request = new AbortController());
  try {
    const address = location.href;
    const response = await fetch(address, {
      headers: version.address === address && version.etag ? { "If-None-Match": version.etag } : {},
      signal: AbortSignal.any([mine.signal, AbortSignal.timeout(PATIENCE_MS)]),
    });
    const text = await response.text();
    const recovered = response.ok && document.getElementById("retry");
    if (response.status === 401 || recovered) return location.reload();
    if (response.ok) {
      show(new DOMParser().parseFromString(text, "text/html"));
      version = { address, etag: response.headers.get("ETag") };
    }
    warn(response.ok || response.status === 304 ? "" : problemOf(response.status, text));
  } catch {
    if (!mine.signal.aborted) warn(UNREACHABLE);
  } finally {
    if (request === mine) request = null;
  }
}

// The console's own errors are one sentence. Anything else is from a proxy on the way.
export function problemOf(status, text) {
  return /^.+\.$/.test(text) ? text : `The server answered with error ${status}.`;
}

function show(page) {
  localize(page);
  document.title = page.title;
  for (const part of document.querySelectorAll("[data-live]")) morph(part, page.getElementById(part.id));
  document.dispatchEvent(new Event("refreshed"));
}

function warn(problem) {
  const banner = document.getElementById("connection");
  const text = problem && !document.getElementById("retry") ? `${problem} This page is out of date.` : "";
  if (banner.textContent !== text) banner.textContent = text;
}

function poll() {
  if (!request && !document.hidden) refresh();
}

if (document.querySelector("main [data-live]")) {
  setInterval(poll, EVERY_MS);
  document.addEventListener("visibilitychange", poll);
  addEventListener("pageshow", ({ persisted }) => persisted && poll());
}
