// What every form has: a double click counts once, typed input is not left without a warning, and the CSRF token
// follows a new sign-in.

const TOKEN = "csrfmiddlewaretoken";

function entered(form) {
  const fields = [...new FormData(form)].filter(([name]) => name !== TOKEN);
  return JSON.stringify(fields.map(([name, value]) => [name, value.name ?? value]));
}

const atLoad = new Map([...document.querySelectorAll("form[method=post]")].map((form) => [form, entered(form)]));

/** Whether `form` differs from what is stored. The server marks one that it sent back filled in as data-unsaved. */
export function isUnsaved(form) {
  return "unsaved" in form.dataset || entered(form) !== atLoad.get(form);
}

/** Give every form the token of the present sign-in, and return false if there is none. */
export async function renewToken() {
  const response = await fetch("/accounts/csrf-token/", { redirect: "manual" });
  if (response.type === "opaqueredirect") return false;
  if (response.ok) {
    const { token } = await response.json();
    for (const field of document.getElementsByName(TOKEN)) field.value = token;
  }
  return true;
}

// The second click of a double click. A form that is sent twice in any other way is caught by the server.
document.addEventListener(
  "click",
  (event) => {
    const button = event.target.closest("button");
    if (event.detail < 2 || !button?.form || !(button.type === "submit" || "export" in button.dataset)) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

// On the window, so that a page's own handlers have had their say.
let leavingBy = null;
addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (event.defaultPrevented) return;
  if (submitter?.dataset.ask && !confirm(submitter.dataset.ask)) return event.preventDefault();
  if (form.dataset.slow) Object.assign(submitter, { disabled: true, textContent: form.dataset.slow });
  leavingBy = form;
});

// The header's switch does not look like leaving, so it warns about any form whose input it does not carry along.
addEventListener("beforeunload", (event) => {
  const switching = leavingBy?.closest("#switcher");
  const atRisk = (form) => "warnUnsaved" in form.dataset || (switching && !("carried" in form.dataset));
  const others = [...atLoad.keys()].filter((form) => form !== leavingBy && form.isConnected);
  if (others.some((form) => atRisk(form) && isUnsaved(form))) event.preventDefault();
  leavingBy = null;
});

// The person may have signed in again while they were in another tab. If this fails, sending the form says why.
document.addEventListener("visibilitychange", () => {
  if (!document.hidden && document.querySelector("header form")) renewToken().catch(() => {});
});
