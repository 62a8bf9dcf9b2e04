// Offer each rule the zones on the page, and score the rule that is being written on the camera's latest picture.

import { say } from "./forms.js";
import { UNREACHABLE, problemOf } from "./live.js";

const PAUSE_MS = 500;
const EVERY_MS = 2000;
const IDLE_MS = 60000; // Each try takes time from the cameras, so an abandoned page stops asking.

const fieldset = document.querySelector(".rules");
const form = fieldset.form;
const found = document.querySelector("svg.found");
let row = null;
let touchedAt = 0;
let timer = null;
let request = null;

function offerZones() {
  const drawn = [...form.querySelectorAll("[name=zone_name]")].map((field) => field.value.trim());
  for (const select of fieldset.querySelectorAll("[name=rule_zone]")) {
    const chosen = select.value;
    const names = new Set([...JSON.parse(fieldset.dataset.zones), ...drawn, chosen].filter(Boolean));
    select.replaceChildren(new Option("Anywhere", ""), ...[...names].map((name) => new Option(name)));
    select.value = chosen;
  }
}

function showBoxes(boxes) {
  const rectangles = boxes.map(([x1, y1, x2, y2]) => {
    const shape = document.createElementNS(found.namespaceURI, "rect");
    const place = { x: x1, y: y1, width: x2 - x1, height: y2 - y1 };
    for (const [name, share] of Object.entries(place)) shape.setAttribute(name, `${100 * share}%`);
    return shape;
  });
  found.replaceChildren(...rectangles);
}

async function tryRule() {
  const score = row.querySelector(".tried");
  const isWritten = ["text", "object"].some((field) => row.querySelector(`[name=rule_${field}]`).value.trim());
  if (!row.isConnected || !isWritten || Date.now() - touchedAt > IDLE_MS) {
    say(score, "");
    return showBoxes([]);
  }
  const mine = (request = new AbortController());
  const body = new URLSearchParams([...new FormData(form), ["row", [...row.parentNode.children].indexOf(row)]]);
  try {
    const response = await fetch(form.dataset.tryRule, { method: "POST", body, signal: mine.signal });
    const answer = response.ok ? await response.json() : { problem: problemOf(response.status, await response.text()) };
    const verdict = answer.probability > 0.5 ? "would alarm" : "would not alarm";
    say(score, answer.problem ?? `Score now: ${answer.probability.toFixed(2)}, ${verdict}`, !response.ok);
    showBoxes(answer.boxes ?? []);
  } catch {
    if (mine.signal.aborted) return;
    say(score, UNREACHABLE, true);
  }
  timer = setTimeout(tryRule, EVERY_MS);
}

function follow({ target }) {
  const touched = target.closest(".rules li") ?? row;
  if (!touched || !form.dataset.tryRule) return;
  if (row && row !== touched) say(row.querySelector(".tried"), "");
  [row, touchedAt] = [touched, Date.now()];
  request?.abort();
  clearTimeout(timer);
  timer = setTimeout(tryRule, PAUSE_MS);
}

form.addEventListener("input", offerZones);
form.addEventListener("input", follow);
fieldset.addEventListener("focusin", follow);
offerZones();
