// A frame's boxes must fit its picture: tell the frame the picture's shape, and hide it if the picture is gone.

function fit(media) {
  if (!media.matches?.(".frame > :is(img, video)")) return;
  const [width, height] = [media.videoWidth ?? media.naturalWidth, media.videoHeight ?? media.naturalHeight];
  const { style } = media.parentElement;
  if (width) style.setProperty("--ratio", width / height);
  style.visibility = media.complete && media.currentSrc && !width ? "hidden" : "";
}

for (const name of ["load", "loadedmetadata", "error"]) document.addEventListener(name, ({ target }) => fit(target), true);
document.querySelectorAll("img, video").forEach(fit);
