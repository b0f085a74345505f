const formatInteger = (value) => value.toLocaleString("en");
const formatPsnr = (value) => (value === Infinity ? "lossless" : `${value.toFixed(1)} dB`);
// JSON cannot represent the infinite PSNR of a lossless result.
for (const row of data.rows) if (row.mse === 0) row.psnr ??= Infinity;
// Secondary columns are hidden in a narrow table. Quality columns sort best first.
const columns = [
  { key: "input", title: "file", format: String },
  { key: "status", title: "status", format: String, isSecondary: true },
  { key: "colors", title: "colors", format: formatInteger, isSecondary: true },
  { key: "input_bytes", title: "bytes in", format: formatInteger, isSecondary: true },
  { key: "output_bytes", title: "bytes out", format: formatInteger, isSecondary: true },
  { key: "file_ratio", title: "ratio", format: (value) => `${value.toFixed(2)}x` },
  { key: "psnr", title: "PSNR", format: formatPsnr, isQuality: true },
  { key: "score", title: "score", format: (value) => value.toFixed(1), isQuality: true },
].filter(({ key }) => data.rows.some((row) => row[key] !== null));
const rowByElement = new Map();

function formatMetrics(row) {
  return [
    row.score !== null && `score ${row.score.toFixed(1)}`,
    row.psnr !== null && (row.psnr === Infinity ? "lossless" : `PSNR ${formatPsnr(row.psnr)}`),
    row.output_bytes && `${formatInteger(row.input_bytes)} \u2192 ${formatInteger(row.output_bytes)} bytes`,
    row.status !== "compressed" && row.status,
  ].filter(Boolean).join("; ");
}

function formatNote({ width, height, colors, frames, duration, preview, message, psnr }) {
  const [left, top, cropWidth, cropHeight] = preview?.rect ?? [];
  return [
    width && `${width} x ${height} pixels`,
    colors && `${formatInteger(colors)} color${colors > 1 ? "s" : ""}`,
    duration && `${frames} frames in ${duration.toFixed(2)} s`,
    preview?.is_cropped &&
      `showing ${cropWidth} x ${cropHeight} at (${left}, ${top})${psnr === Infinity ? "" : ", around the largest error"}`,
    preview?.is_truncated && "showing the first frames",
    message,
  ].filter(Boolean).join("; ");
}

function selectRow(row) {
  // Only the selected row is a tab stop, so Tab leaves the table.
  const previous = document.querySelector("tr[aria-current]");
  previous?.removeAttribute("aria-current");
  previous?.setAttribute("tabindex", -1);
  row.element.setAttribute("aria-current", "true");
  row.element.setAttribute("tabindex", 0);
  getById("name").textContent = row.input;
  getById("metrics").textContent = formatMetrics(row);
  getById("note").textContent = formatNote(row);
  showPreview(row.preview);
}

function activateRow(element) {
  element.focus({ preventScroll: true });
  element.scrollIntoView({ block: "nearest", container: "nearest" });
  selectRow(rowByElement.get(element));
  getById("name").scrollIntoView({ block: "nearest" });
  const lastId = viewer.hidden ? "note" : getById("playback").hidden ? "slider" : "playback";
  getById(lastId).scrollIntoView({ block: "nearest" });
}

function handleTableKey(event) {
  const current = event.target;
  const targets = {
    ArrowDown: current.nextElementSibling,
    ArrowUp: current.previousElementSibling,
    Home: getById("rows").firstElementChild,
    End: getById("rows").lastElementChild,
    Enter: current,
  };
  if (!Object.hasOwn(targets, event.key)) return;
  event.preventDefault();
  activateRow(targets[event.key] ?? current);
}

function renderFailures() {
  const failedRows = data.rows.filter((row) => row.status === "failed"), section = getById("failures");
  section.hidden = !failedRows.length;
  section.querySelector("h2").textContent = `${formatInteger(failedRows.length)} failed`;
  for (const row of failedRows) {
    const item = appendElement(section.querySelector("ul"), "li");
    appendElement(item, "strong", {}, row.input);
    item.append(`: ${row.message}`);
  }
}

function sortRows({ key, isQuality }, headerCell) {
  const previousOrder = headerCell.getAttribute("aria-sort");
  const isAscending = previousOrder ? previousOrder === "descending" : !isQuality;
  document.querySelector("th[aria-sort]")?.removeAttribute("aria-sort");
  headerCell.setAttribute("aria-sort", isAscending ? "ascending" : "descending");
  const compareValues = (a, b) => (a === null) - (b === null) || (isAscending ? 1 : -1) * ((a > b) - (a < b));
  for (const row of data.rows.toSorted((a, b) => compareValues(a[key], b[key]))) getById("rows").append(row.element);
  getById("list").scrollTop = 0;
}

function renderTable() {
  const getAttributes = ({ key, isSecondary }) => ({ class: isSecondary ? `${key} secondary` : key });
  appendElement(getById("head"), "th");
  for (const column of columns) {
    const cell = appendElement(getById("head"), "th", getAttributes(column));
    appendElement(cell, "button", {}, column.title);
    cell.onclick = () => sortRows(column, cell);
  }
  for (const row of data.rows) {
    row.element = appendElement(getById("rows"), "tr", { class: row.status, tabindex: -1 });
    rowByElement.set(row.element, row);
    const thumbnailCell = appendElement(row.element, "td");
    if (row.preview) {
      appendElement(thumbnailCell, "img", { src: row.preview.thumbnail, class: "checkerboard", alt: "", loading: "lazy" });
    }
    for (const column of columns) {
      const value = row[column.key];
      appendElement(row.element, "td", getAttributes(column), value === null ? "" : column.format(value));
    }
    row.element.onclick = () => activateRow(row.element);
  }
  getById("rows").onkeydown = handleTableKey;
}

getById("summary").textContent = data.summary.replace("->", "\u2192");
renderTable();
renderFailures();
if (data.rows.length) selectRow(data.rows.find((row) => row.preview) ?? data.rows[0]);
