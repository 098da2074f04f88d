// Sending a form again after signing in, which has replaced this page's CSRF token too.

import { renewToken } from "./forms.js";

const form = document.getElementById("unsent");

form.querySelector("button").addEventListener("click", async (event) => {
  event.preventDefault();
  const signedIn = await renewToken();
  document.getElementById("still-signed-out").hidden = signedIn;
  if (signedIn) form.requestSubmit();
});
