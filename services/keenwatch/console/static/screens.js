// Tell each large picture's frame its shape, so that it can fill the screen and still fit its overlay exactly.

function fit(media) {
  const [width, height] = [media.videoWidth ?? media.naturalWidth, media.videoHeight ?? media.naturalHeight];
  if (width && media.matches(".screen .frame > *")) media.parentElement.style.setProperty("--ratio", width / height);
}

for (const name of ["load", "loadedmetadata"]) document.addEventListener(name, ({ target }) => fit(target), true);
document.querySelectorAll(".screen :is(img, video)").forEach(fit);
