// Keep cameras' pictures fresh. Only those on screen are fetched, and the more there are, the less often.

const SHORTEST_MS = 1000;
const EACH_MS = 125;

function isOnScreen(image) {
  const { top, bottom } = image.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

async function renew(image) {
  // On failure the last picture stays. The camera's state or the page's banner says what is wrong.
  const response = await fetch(image.dataset.picture, { signal: AbortSignal.timeout(10000) });
  if (!response.ok) return;
  const old = image.src;
  image.src = URL.createObjectURL(await response.blob());
  await image.decode().finally(() => URL.revokeObjectURL(old));
}

function shown(selector = "") {
  return document.hidden ? [] : [...document.querySelectorAll(`img[data-picture]${selector}`)].filter(isOnScreen);
}

async function keepRenewing() {
  const images = shown();
  await Promise.allSettled(images.map(renew));
  setTimeout(keepRenewing, Math.max(SHORTEST_MS, EACH_MS * images.length));
}

keepRenewing();
addEventListener("scrollend", () => Promise.allSettled(shown(":not([src])").map(renew)));
