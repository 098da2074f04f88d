// The editor's page: checking a draft script as it is typed, and trying it.

import { codeEditor } from "./code.js";
import { watchProbe } from "./live.js";
import { runOnSubmit } from "./run.js";

const form = document.getElementById("editor");
const { source, name, save, environment, confirmed, csrfmiddlewaretoken } = form.elements;
const check = document.getElementById("script-check");
const editor = codeEditor(source, document.getElementById("editor-keys"));
const PAUSE_MS = 700;
let pause = null;

function markProblems() {
  const problems = [...check.querySelectorAll("[data-line]")].map((link) => ({
    line: Number(link.dataset.line),
    level: link.dataset.level,
    message: link.previousElementSibling.textContent,
  }));
  editor.mark(problems);
}

/** If this fails, the last check stays, marked as out of date, and the Check button tells why. */
async function checkAgain() {
  const sent = { name: name.value, source: source.value };
  const body = new URLSearchParams({ ...sent, csrfmiddlewaretoken: csrfmiddlewaretoken.value });
  const answer = await fetch(location.pathname, { method: "POST", body })
    .then((response) => response.text())
    .catch(() => "");
  const fresh = new DOMParser().parseFromString(answer, "text/html").getElementById(check.id);
  if (!fresh || sent.source !== source.value || sent.name !== name.value) return;
  check.replaceChildren(...fresh.children);
  markProblems();
}

function checkAfterPause() {
  document.getElementById("check-outdated").hidden = false;
  clearTimeout(pause);
  pause = setTimeout(checkAgain, PAUSE_MS);
}

/** A drill and its guard hold for the script that was drilled, and for no other. */
function markDrillOutdated() {
  const outdated = source.value !== source.defaultValue;
  const note = document.getElementById("drill-outdated");
  if (note) note.hidden = !outdated;
  if (form.elements.guard) form.elements.guard.disabled = outdated;
}

function nameSaveButton() {
  const { ownName } = save.dataset;
  const keepsName = name.value.trim().toLowerCase() === ownName;
  if (ownName) save.textContent = keepsName ? "Save as a new version" : "Save as a new adapter";
}

if (form.dataset.reader) {
  const [first, last] = form.dataset.reader.split("-").map(Number);
  editor.fold(first, last, "The ClippyOps reader, unedited. Click to unfold it.");
}
markProblems();
nameSaveButton();
source.addEventListener("input", checkAfterPause);
source.addEventListener("input", markDrillOutdated);
name.addEventListener("input", checkAfterPause); // corrections to keys go by the name
name.addEventListener("input", nameSaveButton);
environment.addEventListener("change", () => (confirmed.checked = false)); // it was given for another's secrets
check.addEventListener("click", (event) => {
  const link = event.target.closest("[data-line]");
  if (!link) return;
  event.preventDefault();
  editor.goTo(Number(link.dataset.line));
});

runOnSubmit(form, watchProbe);
// A result's links lead away from the draft, so they get a tab of their own.
document.addEventListener("click", ({ target }) => target.closest("#run a")?.setAttribute("target", "_blank"));
