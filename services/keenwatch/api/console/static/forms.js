// Send forms in the background, so that an error leaves what was typed in place and the server never has to send it back.
// A form leads to where the server points, unless it has `data-stay` or `data-reload`.

import { UNREACHABLE, problemOf, refresh } from "./live.js";

export function say(output, text, isProblem = false) {
  output.textContent = text;
  output.classList.toggle("problem", isProblem);
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  const output = form.querySelector("output");
  say(output, "");
  form.ariaBusy = "true";
  try {
    const response = await fetch(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)) });
    // Only a form that was taken is redirected. The page that it leads to speaks for itself.
    if (!response.redirected) say(output, problemOf(response.status, await response.text()), true);
    else if ("reload" in form.dataset) location.reload();
    else if (!("stay" in form.dataset)) location.assign(response.url);
    else {
      await refresh();
      say(output, form.dataset.stay);
    }
  } catch {
    say(output, UNREACHABLE, true);
  } finally {
    form.ariaBusy = null;
  }
});

document.addEventListener("input", ({ target }) => {
  const form = target.closest("form[data-stay]");
  if (form) say(form.querySelector("output"), "Not saved yet.");
});
