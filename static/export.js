// Copying an export. The text is fetched each time, so that a copy passes the gate and is recorded.

import { copy } from "./page.js";
import { post, refuse } from "./run.js";

const form = document.getElementById("export");

form?.addEventListener("click", async ({ target }) => {
  if (!("export" in target.dataset)) return;
  refuse("");
  try {
    await copy(await (await post(form.getAttribute("action"), form, { extra: target.dataset.export })).text(), target);
  } catch (error) {
    refuse(error.message);
  }
});

form?.elements.with_secrets?.addEventListener("change", ({ target }) => {
  document.getElementById("withheld")?.toggleAttribute("hidden", target.checked);
});
