// What every page has: local times, tabs, menus, copy buttons, and a warning about padded secrets.

import "./forms.js";

const stamp = new Intl.DateTimeFormat(undefined, {
  day: "numeric",
  month: "short",
  hour: "2-digit",
  minute: "2-digit",
});
const dated = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** Prepare markup that came from the server. */
export function enhance(root) {
  for (const time of root.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    time.textContent = (moment.getFullYear() === new Date().getFullYear() ? stamp : dated).format(moment);
    time.title = moment.toString();
  }
  for (const tab of root.querySelectorAll("[role=tab]")) tab.tabIndex = tab.ariaSelected === "true" ? 0 : -1;
}

export function announce(text) {
  document.getElementById("announcer").textContent = text;
}

export async function copy(text, button) {
  const label = (button.dataset.label ??= button.textContent);
  try {
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
  } catch {
    button.textContent = isSecureContext ? "The browser refused" : "Copying needs HTTPS";
  }
  announce(button.textContent);
  setTimeout(() => (button.textContent = label), 2000);
}

function select(chosen) {
  for (const tab of chosen.parentElement.children) {
    tab.ariaSelected = String(tab === chosen);
    tab.tabIndex = tab === chosen ? 0 : -1;
    document.getElementById(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
  }
  chosen.focus();
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.role === "tab") select(button);
  if (button?.dataset.copy) copy(document.querySelector(button.dataset.copy).textContent, button);
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(target);
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (step && target.role === "tab") {
    const tabs = [...target.parentElement.children];
    select(tabs.at((tabs.indexOf(target) + step) % tabs.length));
  }
  const menu = key === "Escape" && document.querySelector(".menu[open]");
  if (menu) {
    event.preventDefault();
    menu.open = false;
    menu.querySelector("summary").focus();
  }
});

document.addEventListener("input", ({ target }) => {
  if (!("secret" in target.dataset)) return;
  target.parentElement.querySelector("[data-padded]")?.remove();
  if (target.value === target.value.trim() || /^\S.*-----\n$/s.test(target.value)) return; // PEM ends in a line end
  const note = Object.assign(document.createElement("p"), { className: "help caution", role: "status" });
  note.dataset.padded = "";
  note.textContent = "This begins or ends with white space, and would be saved that way.";
  target.after(note);
});

// A change inside data-outdates makes the form that it names stale: that must not be confirmed any more.
document.addEventListener("change", ({ target }) => {
  const form = document.getElementById(target.closest("[data-outdates]")?.dataset.outdates);
  const stale = form?.querySelector("button.primary");
  if (stale) Object.assign(stale, { disabled: true, textContent: "Run the dry run again first" });
});

function unfold(element) {
  for (let fold = element?.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
}

// A field that is linked to, or that the browser refuses, must not stay hidden in a fold.
function showLinked() {
  const linked = document.getElementById(location.hash.slice(1));
  if (!linked?.closest("details:not([open])")) return;
  unfold(linked);
  linked.scrollIntoView();
}
addEventListener("hashchange", showLinked);
document.addEventListener("invalid", ({ target }) => unfold(target), { capture: true });
showLinked();

// A token or a link arrives by POST; with this, a reload does not make another.
const once = document.getElementById("once");
if (once) history.replaceState(null, "", once.dataset.page);

enhance(document);
