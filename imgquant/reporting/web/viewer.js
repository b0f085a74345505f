// The before/after viewer. One instance serves every row, so only two full images are decoded at a time.
const viewer = getById("viewer"), viewport = getById("viewport"), pair = getById("pair"), slider = getById("slider");
let player = null;

// A null `preview` hides the viewer.
function showPreview(preview) {
  player?.close();
  viewer.hidden = !preview;
  if (!preview) return;
  viewer.setAttribute("aria-busy", "true");
  const canvases = [getById("before"), getById("after")];
  player = new Player(canvases, [preview.before, preview.after], preview.rect.slice(2), renderPlayback);
  getById("playback").hidden = player.frameCount === 1;
  getById("frame").max = player.frameCount - 1;
  renderPalette(preview.palette);
  applyZoom();
  player.seek(0);
  if (player.frameCount > 1 && !matchMedia("(prefers-reduced-motion: reduce)").matches) player.play();
}

function renderPlayback({ isPlaying, drawnIndex, targetIndex, frameCount }) {
  const label = isPlaying ? "Pause" : "Play";
  // Replacing the text node during a click can cancel the click.
  if (getById("play").textContent !== label) getById("play").textContent = label;
  getById("frame").value = targetIndex;
  getById("frame-number").textContent = `${Math.max(drawnIndex, 0) + 1} / ${frameCount}`;
  viewer.setAttribute("aria-busy", drawnIndex < 0);
}

// Keeps the image point at the center of the viewport fixed.
function applyZoom() {
  if (viewer.hidden) return;
  const { width, height } = getById("before");
  const getCenterFraction = (offset, visible, total) => (total > visible ? (offset + visible / 2) / total : 0.5);
  const centerX = getCenterFraction(viewport.scrollLeft, viewport.clientWidth, pair.offsetWidth);
  const centerY = getCenterFraction(viewport.scrollTop, viewport.clientHeight, pair.offsetHeight);
  // On a narrow screen the table is above the viewer and needs part of the height.
  const maxHeight = Math.floor((matchMedia("(max-width: 900px)").matches ? 0.4 : 0.6) * innerHeight);
  const fitScale = Math.min(Math.floor(viewport.getBoundingClientRect().width) / width, maxHeight / height);
  // An integer factor gives all pixels of a small image the same size.
  const scale = Number(getById("zoom").value) || (fitScale >= 2 ? Math.floor(fitScale) : fitScale);
  viewport.style.maxHeight = `${maxHeight}px`;
  pair.style.width = `${width * scale}px`;
  pair.style.imageRendering = Number.isInteger(scale) ? "pixelated" : "auto";
  viewport.scrollTo(
    centerX * pair.offsetWidth - viewport.clientWidth / 2,
    centerY * pair.offsetHeight - viewport.clientHeight / 2,
  );
  positionDivider();
}

const getVisibleWidth = () => Math.min(pair.offsetWidth, viewport.clientWidth);

// The position is relative to the visible part of the image, so the divider stays in view while scrolling.
function positionDivider() {
  viewer.style.setProperty("--visible-width", `${getVisibleWidth()}px`);
  viewer.style.setProperty("--divider-x", `${viewport.scrollLeft + (getVisibleWidth() * slider.value) / 100}px`);
}

function dragDivider(event) {
  slider.value = (100 * (event.clientX - viewport.getBoundingClientRect().left)) / getVisibleWidth();
  positionDivider();
}

pair.onpointerdown = (event) => {
  // A touch outside the divider scrolls instead.
  if (event.button !== 0 || (event.pointerType === "touch" && event.target !== getById("divider"))) return;
  pair.setPointerCapture(event.pointerId);
  pair.onpointermove = dragDivider;
  dragDivider(event);
};
pair.onpointerup = pair.onpointercancel = () => (pair.onpointermove = null);
getById("zoom").onchange = onresize = applyZoom;
slider.oninput = viewport.onscroll = positionDivider;
getById("background").onchange = (event) => document.body.style.setProperty("--background", event.target.value);
getById("play").onclick = () => (player.isPlaying ? player.pause() : player.play());
getById("frame").onpointerdown = () => player.pause();
getById("frame").oninput = (event) => {
  player.seek(event.target.valueAsNumber);
  player.pause();
};
