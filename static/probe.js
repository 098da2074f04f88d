// The probe page's form.

import { watchProbe } from "./live.js";
import { refuse, runOnSubmit } from "./run.js";

const form = document.getElementById("probe");
const { prompt, again } = form.elements;
const count = document.getElementById("count");
const send = form.querySelector("button.primary");

function showCount() {
  const limit = Number(count.dataset.limit);
  const { length } = prompt.value; // UTF-16 units, as the limit is given
  const over = limit > 0 && length > limit;
  count.textContent = length.toLocaleString() + (limit ? ` / ${limit.toLocaleString()}` : "");
  if (over) count.textContent += ": over the target's limit, but it will still be sent";
  count.classList.toggle("caution", over);
}

function edited() {
  again.value = "";
  showCount();
}

function submit() {
  if (!send.disabled) form.requestSubmit(send);
}

prompt.addEventListener("input", edited);
addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  submit();
});
for (const sample of form.querySelectorAll("[data-sample]")) {
  sample.addEventListener("click", () => {
    prompt.value = sample.textContent;
    prompt.focus();
    edited();
  });
}

// "Run again" of a later turn sends the earlier ones first. These are the values that `again` has yet to take.
let queue = [];

function sendNextTurn(ending) {
  const { conversation, confirmed } = form.elements;
  if (!conversation || !["ok", "partial", "blocked", "empty", "no_content"].includes(ending)) {
    again.value = queue.splice(0).at(-1);
    if (document.getElementById("refusal").hidden) refuse("An earlier turn got no reply, so the rest were not sent.");
    return;
  }
  again.value = queue.shift();
  conversation.checked = true;
  if (confirmed) confirmed.checked = true;
  submit();
}

form.addEventListener("submit", () => {
  prompt.select(); // typing replaces it, and sending again repeats it
  const replay = document.querySelector("#replay:checked");
  if (replay && !queue.length) [again.value, ...queue] = [...replay.value.trim().split(" "), again.value];
});
runOnSubmit(form, watchProbe, (ending) => {
  if (queue.length) sendNextTurn(ending);
  if (ending !== "conversation_ended") return;
  form.elements.conversation.checked = false;
  document.getElementById("continue").hidden = true;
});

// The prompt comes along to another environment, so that both can be asked the same.
form.dataset.carried = "";
document.getElementById("switcher")?.addEventListener("submit", () => sessionStorage.setItem("prompt", prompt.value));
prompt.value ||= sessionStorage.getItem("prompt") ?? "";
sessionStorage.removeItem("prompt");
showCount();
// "Run again" arrives by POST; with this, a reload neither asks nor sends it once more.
if (again.value) history.replaceState(null, "", form.getAttribute("action"));
if ("autostart" in form.dataset) submit();
else prompt.focus({ preventScroll: true });
