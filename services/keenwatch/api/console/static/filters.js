// Apply the feed's filters as they change, and keep them in the address so that a search can be shared.

import "./bounds.js";
import { refresh } from "./live.js";

const TYPING_MS = 250;
const form = document.querySelector(".filters");
let timer;

function apply() {
  const address = new URL(form.action);
  address.search = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", address);
  refresh();
}

form.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(apply, TYPING_MS);
});
form.addEventListener("submit", (event) => event.preventDefault());
