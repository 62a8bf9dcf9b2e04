// The options form: rows of rules and regions, and the sensitivity's figure.

export function addRow(fieldset) {
  const row = fieldset.querySelector("template").content.firstElementChild.cloneNode(true);
  fieldset.querySelector("ul").append(row);
  return row;
}

export function announceChange(fieldset) {
  fieldset.dispatchEvent(new Event("input", { bubbles: true }));
}

document.addEventListener("click", ({ target }) => {
  const fieldset = target.closest("fieldset");
  if (target.matches("[data-add-row]")) {
    addRow(fieldset).querySelector("input").focus();
    announceChange(fieldset);
  } else if (target.matches("[data-remove-row]")) {
    target.closest("li").remove();
    fieldset.querySelector("[data-add-row]").focus();
    announceChange(fieldset);
  }
});

const slider = document.querySelector("[name=sensitivity]");
const signed = new Intl.NumberFormat(undefined, { signDisplay: "exceptZero" });

function showSensitivity() {
  document.querySelector("[data-shown-value]").textContent = signed.format(slider.value);
}

slider.addEventListener("input", showSensitivity);
showSensitivity();
