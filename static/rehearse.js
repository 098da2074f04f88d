// Keeps the sentence about what a rehearsal may send in step with the form.

const form = document.getElementById("rehearse");

function show(field, most) {
  const value = Math.min(field.valueAsNumber, most);
  form.querySelector(`output[for="${field.id}"]`).value = Number.isNaN(value) ? "…" : value.toLocaleString("en");
}

function update() {
  show(form.elements.count, Infinity);
  show(form.elements.max_rate, Number(form.dataset.rateLimit) || Infinity);
}

form.addEventListener("input", update);
update();
