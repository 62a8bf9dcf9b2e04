// Keep cameras' pictures fresh, and never let an old one pass for live.
// Only those on screen are fetched, and no larger than they are shown.

const EVERY_MS = 1000;
const PATIENCE_MS = 5000;
const LIVE_S = 3;
const LOOK_EVERY_MS = 250;

// By this browser's clock, which need not agree with the server's.
const takenAt = new WeakMap();

const images = () => [...document.querySelectorAll("img[data-camera]")];

function isOnScreen(image) {
  const { top, bottom } = image.parentElement.getBoundingClientRect(); // An image with no picture yet has no height.
  return !document.hidden && bottom > 0 && top < innerHeight;
}

async function renew(wanted) {
  if (!wanted.length) return;
  const askedAt = Date.now();
  const width = Math.ceil(wanted[0].parentElement.clientWidth * devicePixelRatio);
  const query = new URLSearchParams([["width", width], ...wanted.map((image) => ["camera", image.dataset.camera])]);
  try {
    const response = await fetch(`/pictures?${query}`, { signal: AbortSignal.timeout(PATIENCE_MS) });
    const pictures = new Map(Object.entries(await response.json()));
    for (const image of wanted.filter((image) => pictures.has(image.dataset.camera))) {
      const { source, age_s } = pictures.get(image.dataset.camera);
      image.src = source;
      takenAt.set(image, askedAt - 1000 * age_s);
    }
  } catch {
    // The last pictures stay, and go grey as they age.
  }
  showAges();
}

function inWords(seconds) {
  if (seconds < 120) return `${Math.floor(seconds)} s`;
  return seconds < 7200 ? `${Math.floor(seconds / 60)} min` : `${Math.floor(seconds / 3600)} h`;
}

function showAges() {
  for (const image of images()) {
    if (!takenAt.has(image)) takenAt.set(image, Date.now());
    const seconds = (Date.now() - takenAt.get(image)) / 1000;
    const text = seconds <= LIVE_S ? "" : image.src ? `Not live: ${inWords(seconds)} old` : "No picture yet";
    image.classList.toggle("stale", seconds > LIVE_S);
    if (image.nextElementSibling.textContent !== text) image.nextElementSibling.textContent = text;
  }
}

async function keepRenewing() {
  const startedAt = Date.now();
  await renew(images().filter(isOnScreen));
  setTimeout(keepRenewing, Math.max(LOOK_EVERY_MS, startedAt + EVERY_MS - Date.now()));
}

keepRenewing();
setInterval(showAges, LOOK_EVERY_MS);
document.addEventListener("visibilitychange", showAges);
addEventListener("scrollend", () => renew(images().filter((image) => isOnScreen(image) && image.matches(".stale, :not([src])"))));
