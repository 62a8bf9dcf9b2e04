// Show the server's UTC dates in the viewer's own zone.

const formats = {
  time: new Intl.DateTimeFormat(undefined, { timeStyle: "medium" }),
  full: new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" }),
  day: new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" }),
};

export function localize(root) {
  for (const element of root.querySelectorAll("time[data-format]")) {
    const date = new Date(element.dateTime);
    const recent = date.toDateString() === new Date().toDateString() ? formats.time : formats.day;
    element.textContent = (formats[element.dataset.format] ?? recent).format(date);
    element.title = formats.full.format(date);
  }
}

localize(document);
