// Keeping unsaved settings while the controls beside them are used.

import { isUnsaved } from "./forms.js";
import { announce, enhance } from "./page.js";
import { explain, post } from "./run.js";

const settings = document.getElementById("settings");
const byId = (id) => document.getElementById(id);

/** Take over what a switch changes from a fresh copy of this page. */
function refresh(fresh) {
  enhance(fresh);
  const parts = ["availability", "availability-state", "scanner-switch", "scanner-state", "closed", "status"];
  for (const id of parts) byId(id).replaceWith(fresh.getElementById(id));
  const buttons = fresh.querySelectorAll("#check button");
  for (const [index, button] of document.querySelectorAll("#check button").entries()) {
    if (buttons[index]) Object.assign(button, { disabled: buttons[index].disabled, title: buttons[index].title });
  }
}

async function actInPlace(form, button) {
  const label = button.ariaLabel;
  try {
    const extra = button.name ? { [button.name]: button.value } : {};
    const response = await post(form.getAttribute("action"), form, { extra });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    const confirmation = fresh.getElementById("confirmation");
    byId("confirmation")?.remove();
    if (confirmation) {
      form.closest("#availability > *").after(confirmation);
      return confirmation.querySelector("[data-cancel]").focus();
    }
    refresh(fresh);
    byId("not-switched").hidden = true;
    [...document.querySelectorAll("[data-in-place] button")].find((other) => other.ariaLabel === label)?.focus();
    announce("Done. Your changes to the settings are still unsaved.");
  } catch (error) {
    Object.assign(byId("not-switched"), { textContent: explain(error), hidden: false });
  }
}

/** Adopting saves a revision, which would outdate the form. So the claims join the unsaved changes instead. */
function fillInClaims(form) {
  for (const { dataset } of form.querySelectorAll("[data-setting]")) {
    const field = settings.elements[dataset.setting];
    if (field.value === field.defaultValue) field.value = dataset.value;
    field.closest("details").open = true;
  }
  form.querySelector("[data-filled-in]").hidden = false;
}

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  const adopting = form.id === "adopt";
  if (!(adopting || form.closest("[data-in-place]")) || !isUnsaved(settings)) return;
  event.preventDefault();
  if (adopting) fillInClaims(form);
  else actInPlace(form, submitter);
});

document.addEventListener("click", (event) => {
  if (!event.target.closest("#confirmation [data-cancel]")) return;
  event.preventDefault();
  byId("confirmation").remove();
});

// The server refuses a name in use as well, but cannot send a typed secret back.
function checkNewNames() {
  for (const kind of ["var", "secret"]) {
    const name = settings.elements[`new_${kind}`];
    const setting = `${kind}s.${name.value.trim()}`;
    const [field, remove] = [settings.elements[setting], settings.elements[`remove.${setting}`]];
    const inUse = field && (field.value || (kind === "secret" && remove)) && !remove?.checked;
    const problem = `There is a ${kind} of this name above. Change it there, or choose another name.`;
    name.setCustomValidity(inUse ? problem : "");
    if (inUse) name.closest("details").open = true;
  }
}

function edited() {
  checkNewNames();
  byId("untested").hidden = !isUnsaved(settings);
  settings.classList.toggle("saved", !isUnsaved(settings));
}

settings.addEventListener("input", edited);
edited();

// A diagnosis can link to a key that only a draft script reads, which has no field yet.
const [, kind, name] = /^#(var|secret)s\.([\w.-]+)$/.exec(location.hash) ?? [];
if (name && !byId(location.hash.slice(1)) && !("unsaved" in settings.dataset)) {
  settings.elements[`new_${kind}`].value = name;
  settings.elements[`new_${kind}`].closest("details").open = true;
  settings.elements[`new_${kind}_value`].focus();
}
