// Tie an incident's clip to its boxes and its curves. The clip may arrive, or be replaced, while the page is open.

const BOX_WITHIN_S = 1.5; // A box is for one frame, and stays up for the moments around it.

const clip = () => document.querySelector("video");
let position = null; // Null while the poster shows.

function now(video) {
  const { start, posterTime } = video.dataset;
  return position ? Number(start) + video.currentTime : Number(posterTime || start);
}

function draw() {
  const video = clip();
  if (!video) return;
  const time = now(video);
  const boxes = [...document.querySelectorAll("#player rect")];
  const distance = (box) => Math.abs(box.dataset.time - time);
  const nearest = Math.min(BOX_WITHIN_S, ...boxes.map(distance));
  for (const box of boxes) box.style.visibility = distance(box) === nearest ? "visible" : "hidden";
  for (const plot of document.querySelectorAll(".plot")) {
    const share = (time - plot.dataset.start) / (plot.dataset.end - plot.dataset.start);
    plot.style.setProperty("--now", `${100 * Math.min(1, Math.max(0, share))}%`);
  }
  document.getElementById("unplayable").hidden = !video.error;
}

function seek(time) {
  const video = clip();
  if (video) video.currentTime = Math.max(0, time - video.dataset.start);
}

// Media events do not bubble, but they can be captured.
function on(names, listener) {
  for (const name of names) document.addEventListener(name, ({ target }) => target === clip() && listener(target), true);
}

on(["play", "pause", "seeking", "timeupdate"], (video) => {
  if (video.readyState) position = { time: video.currentTime, paused: video.paused };
  draw();
});
on(["error"], draw);
on(["loadedmetadata"], (video) => {
  if (!position) return;
  video.currentTime = position.time;
  if (!position.paused) video.play();
});

document.addEventListener("click", (event) => {
  const moment = event.target.closest("[data-seek]");
  const plot = event.target.closest(".plot");
  if (moment) {
    clip()?.pause();
    clip()?.scrollIntoView({ block: "nearest" });
    seek(moment.dataset.seek);
  } else if (plot) {
    const { left, width } = plot.getBoundingClientRect();
    const [start, end] = [Number(plot.dataset.start), Number(plot.dataset.end)];
    seek(start + ((event.clientX - left) / width) * (end - start));
  }
});
document.addEventListener("refreshed", draw);
draw();
