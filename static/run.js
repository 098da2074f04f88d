// Starting a run from a form, reading its events, and showing the stored result when it ends.
// A run starts on POST and is read with fetch(): an EventSource would start it again on reconnecting.

import { renewToken } from "./forms.js";
import { announce, enhance } from "./page.js";

const SIGNED_OUT = "You are signed out. Sign in again in another tab, then retry here.";

export function duration(ms) {
  return ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`;
}

export function refuse(message) {
  Object.assign(document.getElementById("refusal"), { textContent: message, hidden: !message });
}

/** What to tell the person about an error from `post`. */
export function explain(error) {
  return error instanceof TypeError ? "The connection to ClippyOps was lost." : error.message;
}

/** POST a form, with the query string `extra` added, and return the response unless the server refused it. */
export async function post(url, form, { signal, extra, renewed = false }) {
  const body = new URLSearchParams([...new FormData(form), ...new URLSearchParams(extra)]);
  const response = await fetch(url, { method: "POST", body, signal, headers: { Accept: "text/event-stream" } });
  if (new URL(response.url).pathname === "/accounts/login/") throw new Error(SIGNED_OUT);
  if (response.ok) return response;
  const error = (await response.json().catch(() => null))?.error;
  if (error?.code === "forbidden" && !renewed) {
    // The CSRF check refused it, as it does after a sign-in in another tab.
    if (!(await renewToken())) throw new Error(SIGNED_OUT);
    return post(url, form, { signal, extra, renewed: true });
  }
  throw Object.assign(new Error(error?.message ?? `The server answered ${response.status}.`), { reason: error?.code });
}

async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const frames = (rest + part.value).split("\n\n");
    rest = frames.pop();
    for (const frame of frames) {
      const found = /^event: (\w+)\ndata: (.*)$/.exec(frame);
      if (found) yield [found[1], JSON.parse(found[2])];
    }
  }
}

/** Replace each part of the page that the probe's panel has a new version of. */
async function showStored(id) {
  for (let tries = 0; tries < 40; tries++) {
    const response = await fetch(`/probes/${id}/panel/`);
    if (response.status === 200 && !response.redirected) {
      const parts = new DOMParser().parseFromString(await response.text(), "text/html").body;
      enhance(parts);
      for (const part of [...parts.children]) document.getElementById(part.id)?.replaceWith(part);
      return announce(document.getElementById("run").dataset.announce);
    }
    if (response.status !== 202) break;
    await new Promise((resume) => setTimeout(resume, 150)); // a stopped probe takes a moment to be stored
  }
  throw new Error(`The result could not be fetched. Look for probe ${id} in the history.`);
}

/**
 * Run `form` on submit. `begin(submitter)` sets up the live view, and returns a handler for each kind of event.
 * `onEnd` gets the run's outcome, or the reason why it was refused.
 */
export function runOnSubmit(form, begin, onEnd = () => {}) {
  const stop = form.querySelector("[data-stop]");
  let running = null;
  stop.addEventListener("click", () => running?.abort());
  // Wherever the focus is, unless the key has just closed a menu.
  addEventListener("keydown", (event) => event.key === "Escape" && !event.defaultPrevented && running?.abort());

  form.addEventListener("submit", async (event) => {
    if (event.submitter && "plain" in event.submitter.dataset) return;
    event.preventDefault();
    if (running) return;
    running = new AbortController();
    const origin = document.activeElement;
    let id, ending;
    refuse("");
    stop.hidden = false;
    try {
      try {
        const url = event.submitter?.getAttribute("formaction") ?? form.getAttribute("action");
        const response = await post(url, form, { signal: running.signal });
        for (const box of form.querySelectorAll("[data-once]")) box.checked = false;
        const handlers = begin(event.submitter);
        for await (const [kind, data] of events(response)) {
          if (kind === "start") id = data.id;
          if (kind === "result" && data.not_stored) throw new Error(data.not_stored);
          if (kind === "result") ending = data.outcome;
          handlers[kind]?.(data);
        }
      } catch (error) {
        if (error.name !== "AbortError") throw error;
      }
      if (id) await showStored(id);
      if (id && "reloads" in form.dataset) location.reload(); // the rest of the page rests on the result too
    } catch (error) {
      refuse(explain(error));
      document.querySelector("#run .working")?.remove();
      ending = error.reason;
    } finally {
      if (document.activeElement === stop) origin.focus();
      stop.hidden = true;
      running = null;
    }
    onEnd(ending);
  });
}

/** Put the page's live template in place of the last result. */
export function showLive() {
  const run = document.getElementById("run");
  run.replaceChildren(document.getElementById("live").content.cloneNode(true));
  return run;
}
