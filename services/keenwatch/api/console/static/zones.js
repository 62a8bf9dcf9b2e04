// Draw zones. The form's rows are the zones; the picture shows them, and a click or a tap adds a corner to a new one.

import { addRow, announceChange } from "./options.js";
import { canvas, pointOf } from "./regions.js";

const CLOSING_PERCENT = 3; // A click this near the first corner finishes the zone.

const fieldset = document.querySelector(".zones");
const drawButton = fieldset.querySelector("[data-draw]");
const overlay = canvas.querySelector("svg.zones-drawn");
let corners = null; // Null unless a zone is being drawn.

function shape(kind, points) {
  const drawn = document.createElementNS(overlay.namespaceURI, kind);
  drawn.setAttribute("points", points);
  return drawn;
}

function draw() {
  const given = [...fieldset.querySelectorAll("[name=zone_corners]")].filter((field) => field.checkValidity());
  const saved = [...JSON.parse(overlay.dataset.configured), ...given.map((field) => field.value)];
  // The first corner is given twice, so that it shows as a dot.
  const begun = corners?.length ? [shape("polyline", [corners[0], ...corners].join(" "))] : [];
  overlay.replaceChildren(...saved.map((points) => shape("polygon", points)), ...begun);
}

function setDrawing(isDrawing) {
  if (corners?.length >= 3) {
    const row = addRow(fieldset);
    const taken = [...fieldset.querySelectorAll("[name=zone_name]")].map((field) => field.value);
    let number = 1;
    while (taken.includes(`zone${number}`)) number += 1;
    row.querySelector("[name=zone_corners]").value = corners.join(" ");
    row.querySelector("[name=zone_name]").value = `zone${number}`;
    row.querySelector("[name=zone_name]").select();
  }
  corners = isDrawing ? [] : null;
  drawButton.ariaPressed = isDrawing;
  drawButton.textContent = isDrawing ? "Finish the zone" : "Draw a zone";
  canvas.classList.toggle("zoning", isDrawing);
  if (isDrawing) canvas.scrollIntoView({ block: "nearest" });
  else announceChange(fieldset);
}

drawButton.addEventListener("click", () => setDrawing(!corners));

canvas.addEventListener("click", (event) => {
  if (!corners) return;
  const { x, y } = pointOf(event);
  if (corners.length >= 3 && Math.hypot(x - corners[0][0], y - corners[0][1]) < CLOSING_PERCENT) return setDrawing(false);
  corners.push([x, y]);
  draw();
});

fieldset.addEventListener("input", draw);
draw();
