// Testing credentials on an environment's Settings tab, and validating on its Readiness tab.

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
  refuse("Save your changes first: this test runs on the saved settings.");
});

runOnSubmit(form, (button) => {
  announce("Checking.");
  if ("tokenOnly" in button.dataset) {
    document.getElementById("run").textContent = "Asking for a token…";
    return {};
  }
  const run = showLive();
  return {
    rung: ({ name, state, detail, ms }) => {
      const check = run.querySelector(`[data-check="${name}"]`);
      Object.assign(check.querySelector(".badge"), { className: `badge ${TONES[state]}`, textContent: state });
      check.querySelector("p").textContent = detail;
      check.querySelector(".took").textContent = ms === null ? "" : duration(ms);
    },
  };
});
