// Validating and testing credentials, on an environment's Settings and Readiness tabs.

import { isUnsaved } from "./forms.js";
import { announce } from "./page.js";
import { duration, refuse, runOnSubmit, showLive } from "./run.js";

const TONES = { passed: "good", warned: "warn", failed: "bad", skipped: "plain" };
const form = document.getElementById("check");
const settings = document.getElementById("settings"); // only on the Settings tab

form.addEventListener("submit", (event) => {
  if (!settings || !isUnsaved(settings)) return;
  event.preventDefault();
  event.stopImmediatePropagation();
  refuse("Save your changes first: these checks run on the saved settings.");
});

runOnSubmit(form, (button) => {
  const run = showLive();
  if ("tokenOnly" in button.dataset) run.textContent = "Asking for a token…";
  announce("Checking.");
  return {
    rung: ({ name, state, detail, ms }) => {
      const check = run.querySelector(`[data-check="${name}"]`);
      Object.assign(check.querySelector(".badge"), { className: `badge ${TONES[state]}`, textContent: state });
      check.querySelector("p").textContent = detail;
      check.querySelector(".took").textContent = ms === null ? "" : duration(ms);
    },
  };
});

// A diagnosis can link to a key that only a draft script reads, which has no field yet.
const [, kind, name] = /^#(var|secret)s\.([\w.-]+)$/.exec(location.hash) ?? [];
if (settings && name && !document.getElementById(location.hash.slice(1)) && !("unsaved" in settings.dataset)) {
  settings.elements[`new_${kind}`].value = name;
  settings.elements[`new_${kind}`].closest("details").open = true;
  settings.elements[`new_${kind}_value`].focus();
}
