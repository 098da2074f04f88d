// The paste is sent without a reload, so that a refusal keeps it: the server never sends it back.

import { renewToken } from "./forms.js";
import { announce, enhance } from "./page.js";

const main = document.querySelector("main");
let isWaiting = false;

async function fetchNext(form) {
  if (!(await renewToken())) return "You are signed out. Sign in in another tab, and then press Continue again.";
  const response = await fetch(form.action, { method: "POST", body: new FormData(form) });
  const next = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
  if (response.ok || next?.querySelector("#paste")) return next;
  return next?.textContent.trim() || `ClippyOps answered with status ${response.status}.`;
}

function say(form, text) {
  const notice = Object.assign(document.createElement("p"), { className: "notice error", textContent: text });
  notice.role = "alert";
  form.querySelector("[role=alert]")?.remove();
  form.prepend(notice);
}

/** The refused form takes over the fields that were sent, with their text and their files. */
function keepFields(form, refused) {
  for (const blank of refused.querySelectorAll(".field :is(input, textarea)")) {
    const kept = form.elements[blank.name];
    kept.ariaInvalid = blank.getAttribute("aria-invalid");
    kept.setAttribute("aria-describedby", blank.getAttribute("aria-describedby") ?? "");
    blank.replaceWith(kept);
  }
}

main.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.id !== "paste") return;
  event.preventDefault();
  if (isWaiting) return;
  isWaiting = true;
  const waiting = form.querySelector("[data-waiting]");
  waiting.hidden = false;
  announce(waiting.textContent);
  const next = await fetchNext(form).catch(() => "ClippyOps cannot be reached, or the file is far too large.");
  [isWaiting, waiting.hidden] = [false, true];
  if (typeof next === "string") return say(form, next);
  document.adoptNode(next);
  const refused = next.querySelector("#paste");
  if (refused) keepFields(form, refused);
  main.replaceChildren(...next.children);
  main.className = next.className;
  enhance(main);
  (main.querySelector("[aria-invalid=true]") ?? main).focus();
  if (!refused) scrollTo(0, 0);
});
