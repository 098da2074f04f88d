// The preview is fetched, so that what was pasted stays in the box: the server never sends it back.

import { announce } from "./page.js";

const form = document.getElementById("import");

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const preview = document.getElementById("preview");
  try {
    const response = await fetch(location.pathname, { method: "POST", body: new FormData(form) });
    const answer = new DOMParser().parseFromString(await response.text(), "text/html");
    preview.replaceChildren(...(answer.getElementById("preview") ?? answer.querySelector("main")).children);
  } catch {
    preview.textContent = "ClippyOps cannot be reached, or the file is far too large.";
  }
  preview.focus();
  announce("The preview is ready.");
});
