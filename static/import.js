// The preview is fetched, so that what was pasted stays in the box: the server never sends it back.

import { renewToken } from "./forms.js";
import { announce } from "./page.js";

const form = document.getElementById("import");
const preview = document.getElementById("preview");
let latest = 0; // an answer that arrives after another edit or another Preview is of text that has gone

function say(text, className) {
  preview.replaceChildren(Object.assign(document.createElement("p"), { className, textContent: text }));
}

async function fetchPreview() {
  if (!(await renewToken())) return "You are signed out. Sign in in another tab, and then press Preview again.";
  const response = await fetch(location.pathname, { method: "POST", body: new FormData(form) });
  const answer = new DOMParser().parseFromString(await response.text(), "text/html");
  return [...(answer.getElementById("preview") ?? answer.querySelector("main")).children];
}

// Apply saves what was previewed, so it goes as soon as the form holds something else.
form.addEventListener("input", () => {
  latest += 1;
  if (preview.querySelector("form, [data-waiting]")) {
    say("You have changed what is to be imported. Preview it again.", "empty");
    announce(preview.textContent);
  }
});

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const request = (latest += 1);
  say("Reading it…", "empty");
  preview.firstChild.dataset.waiting = "";
  const shown = await fetchPreview().catch(() => "ClippyOps cannot be reached, or the file is far too large.");
  if (request !== latest) return;
  if (typeof shown === "string") say(shown, "notice error");
  else preview.replaceChildren(...shown);
  preview.focus();
  announce(preview.querySelector("form") ? "The preview is ready." : preview.textContent);
});
