// Apply the feed's filters as they change, and keep them in the address so that a search can be shared.

import { refresh } from "./live.js";

const TYPING_MS = 250;
const form = document.querySelector(".filters");
const dates = form.querySelectorAll("[data-seconds]");
let timer;

function apply() {
  const fields = [...new FormData(form), ...[...dates].map((date) => [date.dataset.name, new Date(date.value) / 1000])];
  const address = new URL(form.action);
  address.search = new URLSearchParams(fields.filter(([, value]) => value));
  history.replaceState(null, "", address);
  refresh();
}

for (const input of dates) {
  if (!input.dataset.seconds) continue;
  const date = new Date(1000 * input.dataset.seconds);
  input.valueAsNumber = date - 60000 * date.getTimezoneOffset();
}

form.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(apply, TYPING_MS);
});
form.addEventListener("submit", (event) => event.preventDefault());
