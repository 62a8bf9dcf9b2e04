// Send forms in the background, so that an error leaves what was typed in place and the server never has to send it back.
// A form leads to where the server points, unless it has `data-stay` or `data-reload`.
// Leaving one that is `data-precious` with changes in it needs a confirmation.

import { UNREACHABLE, problemOf, refresh } from "./live.js";

const NOT_SAVED = "Not saved yet.";
const unsaved = new Set();

const fieldsOf = (form) => new URLSearchParams(new FormData(form));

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
  const sent = fieldsOf(form);
  try {
    const response = await fetch(form.action, { method: "POST", body: sent });
    // Only a form that was taken is redirected. The page that it leads to speaks for itself.
    if (!response.redirected) say(output, problemOf(response.status, await response.text()), true);
    else if ("reload" in form.dataset) location.reload();
    else if (!("stay" in form.dataset)) location.assign(response.url);
    else {
      if (`${sent}` === `${fieldsOf(form)}`) unsaved.delete(form);
      // The next save starts from this one.
      if (form.elements.revision) form.elements.revision.value = new URL(response.url).searchParams.get("revision");
      await refresh();
      say(output, unsaved.has(form) ? NOT_SAVED : form.dataset.stay);
    }
  } catch {
    say(output, UNREACHABLE, true);
  } finally {
    form.ariaBusy = null;
  }
});

document.addEventListener("input", ({ target }) => {
  const form = target.closest("form[data-precious]");
  if (!form) return;
  unsaved.add(form);
  say(form.querySelector("output"), NOT_SAVED);
});

addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());
