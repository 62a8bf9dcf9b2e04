// Show the server's UTC dates in the viewer's own zone.

const formats = {
  time: new Intl.DateTimeFormat(undefined, { timeStyle: "medium" }),
  full: new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" }),
  day: new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" }),
  year: new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" }),
};

export function localize(root) {
  const now = new Date();
  for (const element of root.querySelectorAll("time[data-format]")) {
    const date = new Date(element.dateTime);
    const earlier = date.getFullYear() === now.getFullYear() ? formats.day : formats.year;
    const recent = date.toDateString() === now.toDateString() ? formats.time : earlier;
    element.textContent = (formats[element.dataset.format] ?? recent).format(date);
    element.title = formats.full.format(date);
  }
}

localize(document);
