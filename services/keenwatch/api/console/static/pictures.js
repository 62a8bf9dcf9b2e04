// Keep cameras' pictures fresh. Only those on screen are fetched, and no larger than they are shown.

const FEW = 8;
const EVERY_MS = { few: 1000, many: 2000 };
const PATIENCE_MS = 20000;

function shown(selector) {
  return [...document.querySelectorAll(selector)].filter((image) => {
    const { top, bottom } = image.getBoundingClientRect();
    return !document.hidden && bottom > 0 && top < innerHeight;
  });
}

async function renew(images) {
  if (!images.length) return;
  const width = Math.ceil(images[0].clientWidth * devicePixelRatio);
  const query = new URLSearchParams([["width", width], ...images.map((image) => ["camera", image.dataset.camera])]);
  try {
    const response = await fetch(`/pictures?${query}`, { signal: AbortSignal.timeout(PATIENCE_MS) });
    const pictures = new Map(Object.entries(await response.json()));
    for (const image of images) {
      if (pictures.has(image.dataset.camera)) image.src = pictures.get(image.dataset.camera);
    }
  } catch {
    // The last pictures stay, and the page's banner says what is wrong.
  }
}

async function keepRenewing() {
  const images = shown("img[data-camera]");
  await renew(images);
  setTimeout(keepRenewing, images.length > FEW ? EVERY_MS.many : EVERY_MS.few);
}

keepRenewing();
addEventListener("scrollend", () => renew(shown("img[data-camera]:not([src])")));
