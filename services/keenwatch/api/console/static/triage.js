// Go through the feed by keyboard. A mark moves on to the next incident, and the last mark can be undone.

import { say } from "./forms.js";
import { UNREACHABLE, problemOf, refresh } from "./live.js";

const output = document.getElementById("marked");
const marked = [];
let sending = Promise.resolve();

const rows = () => [...document.querySelectorAll("#feed .incidents a")];

function move(step) {
  const all = rows();
  const place = all.indexOf(document.activeElement);
  all[place < 0 ? 0 : place + step]?.focus();
}

// In order, however fast the keys come. Resolves to whether the server took it.
function send(address, fields, outcome) {
  sending = sending.then(async () => {
    try {
      const body = new URLSearchParams(fields);
      const response = await fetch(`${address}/mark`, { method: "POST", body, redirect: "manual" });
      const isTaken = response.type === "opaqueredirect";
      say(output, isTaken ? outcome : problemOf(response.status, await response.text()), !isTaken);
      await refresh();
      return isTaken;
    } catch {
      say(output, UNREACHABLE, true);
      return false;
    }
  });
  return sending;
}

function mark(field, words) {
  const row = document.activeElement;
  if (!rows().includes(row)) return;
  const earlier = row.dataset.mark ? { [row.dataset.mark]: true } : {};
  marked.push({ address: row.pathname, earlier });
  move(1);
  send(row.pathname, { [field]: true }, `Marked “${row.querySelector("strong").textContent}” as ${words}.`);
}

async function undo() {
  const last = marked.pop();
  if (last && (await send(last.address, last.earlier, "The mark is undone."))) {
    rows().find((row) => row.pathname === last.address)?.focus();
  }
}

const ACTIONS = new Map([
  ["j", () => move(1)],
  ["k", () => move(-1)],
  ["r", () => mark("real", "real")],
  ["f", () => mark("false_alarm", "a false alarm")],
  ["u", undo],
]);

document.addEventListener("keydown", (event) => {
  const key = event.key?.toLowerCase();
  const isHeld = event.repeat && key !== "j" && key !== "k";
  if (event.ctrlKey || event.metaKey || event.altKey || isHeld || event.target.matches("input, select")) return;
  ACTIONS.get(key)?.();
});
