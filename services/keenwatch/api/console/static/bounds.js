// Turn a filter's date and time, in the viewer's zone, into seconds since 1970, and back.
// With no time, a date means all of that day. "To 10:30" takes in the whole of that minute.

const MINUTE_MS = 60000;

const local = (date) => new Date(date - MINUTE_MS * date.getTimezoneOffset()).toISOString().slice(0, 16).split("T");

for (const bound of document.querySelectorAll(".bound")) {
  const [day, time, seconds] = bound.querySelectorAll("input");
  const [wholeDay, extraMs] = seconds.name === "until_s" ? ["23:59", MINUTE_MS] : ["00:00", 0];
  const given = new Date(1000 * seconds.value - extraMs);
  if (seconds.value && !isNaN(given)) {
    [day.value, time.value] = local(given);
    if (time.value === wholeDay) time.value = "";
  }
  seconds.disabled = !seconds.value; // So that it stays out of the address.

  bound.addEventListener("input", ({ target }) => {
    if (target === time && time.value && !day.value) [day.value] = local(new Date());
    const chosen = new Date(`${day.value}T${time.value || wholeDay}`).getTime();
    seconds.value = isNaN(chosen) ? "" : (chosen + extraMs) / 1000;
    seconds.disabled = !seconds.value;
  });
}
