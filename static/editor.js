// Trying a draft script from the editor, and not losing it.

import { watchProbe } from "./live.js";
import { runOnSubmit } from "./run.js";

const form = document.getElementById("editor");
const { source } = form.elements;
let leaving = false;

runOnSubmit(form, watchProbe);
form.addEventListener("submit", (event) => (leaving = !event.defaultPrevented));
addEventListener("beforeunload", (event) => {
  if (!leaving && ("unsaved" in form.dataset || source.value !== source.defaultValue)) event.preventDefault();
});
// A result's links lead away from the draft, so they get a tab of their own.
document.addEventListener("click", ({ target }) => target.closest("#run a")?.setAttribute("target", "_blank"));
