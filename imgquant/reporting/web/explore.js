const getClusterColor = (cluster, alpha = 1) => `hsl(${210 + cluster * 137.5} 70% 48% / ${alpha})`;
const mapToScatter = ([x, y]) => [600 * x, 480 - 480 * y];
const getSelectedK = () => getById("k").valueAsNumber;

// Four significant digits, in scientific notation where the digits would not fit a label.
function formatNumber(value) {
  const isExtreme = Math.abs(value) >= 1e15 || (value !== 0 && Math.abs(value) < 1e-6);
  return value.toLocaleString("en", { maximumSignificantDigits: 4, notation: isExtreme ? "scientific" : "standard" });
}

function renderCurve(selectedK) {
  const svg = getById("curve"), maxDistortion = data.curve[0] || 1, maxK = data.curve.length;
  const getX = (k) => 30 + (510 * (k - 1)) / Math.max(1, maxK - 1);
  const getY = (k) => 305 - (270 * data.curve[k - 1]) / maxDistortion;
  const appendText = (x, y, anchor, text) => appendElement(svg, "text", { x, y, "text-anchor": anchor }, text);
  svg.replaceChildren();
  appendElement(svg, "path", { d: "M30 30V305H545", fill: "none", stroke: "gray" });
  // The maximum is above the axis, not left of it, so that a label of any length fits.
  appendText(22, 22, "start", formatNumber(data.curve[0]));
  appendText(22, 309, "end", "0");
  for (const k of new Set([1, data.elbow, maxK])) appendText(getX(k), 328, "middle", k);
  appendElement(svg, "path", { d: `M${getX(data.elbow)} 65V305`, stroke: "gray", "stroke-dasharray": 4 });
  const points = data.curve.map((_, index) => `${getX(index + 1)},${getY(index + 1)}`).join(" ");
  appendElement(svg, "polyline", { points, fill: "none", stroke: getClusterColor(0), "stroke-width": 2 });
  appendElement(svg, "circle", { id: "marker", cx: getX(selectedK), cy: getY(selectedK), r: 6, fill: "var(--accent)" });
  appendText(545, 52, "end", `The search at K = ${selectedK}: ${formatNumber(data.curve[selectedK - 1])}`);
}

function renderStep() {
  const run = data.runs[getSelectedK() - 1], step = getById("progress").valueAsNumber;
  // Even steps show the centers after an update, and odd steps the assignment of the points to them.
  const iterationIndex = step >> 1, isAssignment = step % 2 === 1, iteration = run[iterationIndex];
  const isLastStep = step === 2 * run.length - 1;
  const labels = new Map(run.slice(0, iterationIndex + isAssignment).flatMap(({ label_changes }) => label_changes));
  const getFill = (cluster) => iteration.colors?.[cluster] ?? getClusterColor(cluster);
  getById("regions").replaceChildren();
  for (const [cluster, polygon] of iteration.regions.entries()) {
    const points = polygon.map(mapToScatter).join(" ");
    appendElement(getById("regions"), "polygon", { points, fill: getClusterColor(cluster, 0.13), stroke: "gray" });
  }
  for (const [index, circle] of [...getById("points").children].entries()) {
    circle.setAttribute("fill", labels.size ? getFill(labels.get(index)) : (data.colors?.[index] ?? "gray"));
  }
  for (const [cluster, center] of iteration.centers.entries()) {
    const markers = getById("centers");
    const marker = markers.children[cluster] ?? appendElement(markers, "path", { d: "M0-11L10 7H-10Z" });
    marker.setAttribute("fill", getFill(cluster));
    marker.style.transform = `translate(${mapToScatter(center).join("px, ")}px)`;
  }
  const distortion = formatNumber(iteration.distortion), suffix = isLastStep ? " Nothing changed: done." : "";
  getById("step").textContent = isAssignment
    ? `Assign ${iterationIndex + 1}: points join their nearest centroid. This run's distortion: ${distortion}.${suffix}`
    : iterationIndex
      ? `Update ${iterationIndex}: centroids move to the mean of their points.`
      : "Start: centroids on random points.";
  getById("outcome").textContent = isLastStep ? formatOutcome(iteration.distortion, data.curve[getSelectedK() - 1]) : "";
  getById("back").disabled = step === 0;
  getById("next").disabled = getById("last").disabled = isLastStep;
}

function formatOutcome(lloydDistortion, searchDistortion) {
  const lloydText = formatNumber(lloydDistortion), searchText = formatNumber(searchDistortion);
  if (lloydText === searchText) return `This run and imgquant's search both end at ${lloydText}.`;
  const reason = lloydDistortion > searchDistortion
    ? "Standard k-means stays in the local minimum nearest its random start; the search also relocates centroids."
    : "The search stops once its iterations improve little, and either can end in a local minimum.";
  return `This run ends at ${lloydText}, and imgquant's search, which the curve shows, at ${searchText}. ${reason}`;
}

function setStep(step) {
  getById("progress").value = step;
  renderStep();
}

function renderSelectedK() {
  const k = getSelectedK();
  getById("k-value").textContent = k;
  renderCurve(k);
  if (data.images) {
    const { url, palette, bits } = data.images[k - 1];
    getById("quantized").src = url;
    getById("caption").textContent = `${palette.length} color${palette.length > 1 ? "s" : ""}`;
    getById("bits").textContent = bits;
    renderPalette(palette);
  }
  getById("centers").replaceChildren();
  getById("progress").max = 2 * data.runs[k - 1].length - 1;
  setStep(0);
}

function renderImageSection() {
  const [width, height] = data.size, images = getById("images");
  getById("image-section").hidden = false;
  getById("original").src = data.original;
  images.style.setProperty("--aspect-ratio", width / height);
  // Interpolating an enlarged image would show colors that its palette lacks.
  new ResizeObserver(([{ contentRect }]) => {
    images.style.imageRendering = contentRect.width > width ? "pixelated" : "auto";
  }).observe(getById("original"));
  getById("legend").textContent = "Each point is a color of the image, weighted by its pixel count, and takes its "
    + "centroid's color once assigned. Distances use every channel, so clusters can overlap in this projection.";
}

document.title = getById("name").textContent = data.name;
getById("verdict").textContent = data.verdict;
getById("units").textContent = `Distortion is the mean squared distance from a point to its centroid, in ${data.units} units.`;
if (data.images) renderImageSection();
for (const [cx, cy] of data.points.map(mapToScatter)) appendElement(getById("points"), "circle", { cx, cy, r: 3 });
[getById("x-title").textContent, getById("y-title").textContent] = data.axes.map(({ title, range }) =>
  range ? `${title}: ${range.map(formatNumber).join(" to ")}` : title);
getById("next").onclick = () => setStep(getById("progress").valueAsNumber + 1);
getById("back").onclick = () => setStep(getById("progress").valueAsNumber - 1);
getById("last").onclick = () => setStep(getById("progress").max);
// Both sliders have autocomplete="off": on history navigation, browsers restore values without an input event.
getById("progress").oninput = renderStep;
getById("k").max = data.curve.length;
getById("k").value = data.elbow;
getById("k").oninput = renderSelectedK;
renderSelectedK();
