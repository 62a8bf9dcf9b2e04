// Draw regions to ignore. The form's rows are the regions; the picture shows them, and a drag adds one.

import { addRow, announceChange } from "./options.js";

const SIDES = ["left", "top", "right", "bottom"];
const SMALLEST_PERCENT = 1; // Anything less was a click.

const fieldset = document.querySelector(".regions");
const drawButton = fieldset.querySelector("[data-draw]");
export const canvas = document.querySelector(".canvas");
const overlay = canvas.querySelector("svg");
let drag = null;

const field = (row, side) => row.querySelector(`[name=${side}]`);

function rectangle([left, top, right, bottom]) {
  const shape = document.createElementNS(overlay.namespaceURI, "rect");
  const place = { x: left, y: top, width: Math.max(0, right - left), height: Math.max(0, bottom - top) };
  for (const [name, percent] of Object.entries(place)) shape.setAttribute(name, `${percent}%`);
  return shape;
}

function draw() {
  const regions = [...fieldset.querySelectorAll("li")].map((row) => SIDES.map((side) => Number(field(row, side).value)));
  overlay.replaceChildren(...[...regions, ...(drag ? [dragged()] : [])].map(rectangle));
}

export function pointOf(event) {
  const { left, top, width, height } = canvas.getBoundingClientRect();
  const percent = (share) => Math.round(1000 * Math.min(1, Math.max(0, share))) / 10;
  return { x: percent((event.clientX - left) / width), y: percent((event.clientY - top) / height) };
}

function dragged() {
  const { from, to } = drag;
  return [Math.min(from.x, to.x), Math.min(from.y, to.y), Math.max(from.x, to.x), Math.max(from.y, to.y)];
}

// A finger scrolls the page unless the button has been pressed. A mouse can always draw.
function arm(isArmed) {
  drawButton.ariaPressed = isArmed;
  canvas.classList.toggle("armed", isArmed);
  if (isArmed) canvas.scrollIntoView({ block: "nearest" });
}

drawButton.addEventListener("click", () => arm(drawButton.ariaPressed !== "true"));

canvas.addEventListener("pointerdown", (event) => {
  if (canvas.classList.contains("zoning")) return;
  if (event.button !== 0 || (event.pointerType !== "mouse" && drawButton.ariaPressed !== "true")) return;
  canvas.setPointerCapture(event.pointerId);
  drag = { from: pointOf(event), to: pointOf(event) };
});

canvas.addEventListener("pointermove", (event) => {
  if (!drag) return;
  drag.to = pointOf(event);
  draw();
});

canvas.addEventListener("pointerup", () => {
  if (!drag) return;
  const region = dragged();
  const [left, top, right, bottom] = region;
  drag = null;
  if (Math.min(right - left, bottom - top) >= SMALLEST_PERCENT) {
    const row = addRow(fieldset);
    SIDES.forEach((side, index) => (field(row, side).value = region[index]));
    announceChange(fieldset);
    arm(false);
  }
  draw();
});

canvas.addEventListener("pointercancel", () => {
  drag = null;
  draw();
});

fieldset.addEventListener("input", draw);
draw();
