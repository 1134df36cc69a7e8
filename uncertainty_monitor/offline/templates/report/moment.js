// One moment: the scene from above, and each camera's image.

const WIDTH = 580, HEIGHT = 300;
const FATE_COLOURS = { published: "#8fcfa6", withheld: "#f2c14e", lost: "#ef6a5e", camera_only: "#b79ae0" };
const FATE_TEXTS = { published: "published", withheld: "withheld", lost: "lost", camera_only: "seen only by a camera" };

const boxesIn = ({ rows }) => rows.map(([x, y, length, width, yaw, probability, label, fate]) => (
  { x, y, length, width, yaw, probability, label: NAMES.labels[label], fate: NAMES.fates[fate] }));

// `view` gives a point's place in the drawing, and the drawing's units for each metre or pixel.
function outline(box, view, grow, style, title) {
  const [x, y] = view.at(box.x, box.y), [width, height] = [box.length, box.width].map((side) => Math.max(side * view.scale, 4) + grow);
  const transform = `translate(${x} ${y}) rotate(${-box.yaw * 180 / Math.PI})`;
  return svg("rect", { x: -width / 2, y: -height / 2, width, height, transform, ...style }, svg("title", {}, title));
}

const dismissed = (box) => box.fate === "withheld" && box.probability < 0.1;

function beliefLayer(boxes, view) {
  return svg("g", { class: "beliefs" }, ...boxesIn(boxes).map((box) => outline(
    box, view, 4, { fill: FATE_COLOURS[box.fate], "fill-opacity": dismissed(box) ? 0.25 : 0.75, rx: 2 },
    `${box.label}, ${FATE_TEXTS[box.fate]}: real with probability ${box.probability.toFixed(2)}`)));
}

// Beliefs that are in question get a caption while there is room, those nearest to the points of the path first.
function captions(boxes, view, path) {
  const away = (box) => Math.min(...path.map(([x, y]) => Math.hypot(box.x - x, box.y - y)));
  const questioned = boxesIn(boxes).filter((box) => !dismissed(box) && (box.fate !== "published" || box.probability < 0.9));
  const placed = [];
  for (const box of questioned.sort((a, b) => away(a) - away(b))) {
    const [x, middle] = view.at(box.x, box.y), y = middle - box.width * view.scale / 2 - 6;
    if (y > 10 && Math.abs(x - WIDTH / 2) < WIDTH / 2 - 30 && !placed.some((other) => Math.abs(other.x - x) < 75 && Math.abs(other.y - y) < 13)) placed.push({ x, y, box });
  }
  return placed.map(({ x, y, box }) => svg("text", { x, y, "text-anchor": "middle" }, `${box.label} ${box.probability.toFixed(2)}`));
}

function sourceLayer(source, place, view) {
  const style = { fill: "none", stroke: sourceColour(place), "stroke-width": 1.3, "stroke-dasharray": source.reason ? "3 2" : "none" };
  return svg("g", { "data-source": place }, ...boxesIn(source.boxes).map((box) => outline(
    box, view, 0, { ...style, "stroke-opacity": 0.35 + 0.65 * box.probability }, `${source.name}: ${box.label}, score ${box.probability.toFixed(2)}`)));
}

// The vehicle drives to the right. The view holds the path and its fringe, where objects count, or else everything.
function fromAbove(moment, mode, everything) {
  const { path } = moment, solid = moment.sources.filter((source) => !source.picture);
  const corners = [...path.outline, [-path.rear, 0], [path.front, 0]];
  const fringe = Math.min(12, 2 * Math.max(...corners.map((point) => Math.hypot(...point))));
  const objects = [moment.beliefs, ...solid.map((source) => source.boxes)].flatMap((boxes) => (everything ? boxes.rows : []));
  const [xs, ys] = [0, 1].map((axis) => [...corners, ...objects].map((point) => point[axis]));
  const left = Math.min(...xs) - fringe / 2, right = Math.max(...xs) + fringe;
  const low = Math.min(...ys) - fringe / 2, high = Math.max(...ys) + fringe / 2;
  const scale = Math.min(WIDTH / (right - left), HEIGHT / (high - low));
  const view = { scale, at: (x, y) => [WIDTH / 2 + (x - (left + right) / 2) * scale, HEIGHT / 2 - (y - (low + high) / 2) * scale] };
  const [cx] = view.at(0, 0), step = [1, 2, 5, 10, 20, 50].find((metres) => metres * scale > 55) ?? 100;
  // As in the causes, distances are from the origin of the vehicle's frame.
  const marks = Array.from({ length: 23 }, (_, n) => (n - 11) * step);
  const grid = marks.filter((metres) => Math.abs(cx + metres * scale - WIDTH / 2) < WIDTH / 2 - 20).flatMap((metres) => [
    svg("line", { x1: cx + metres * scale, x2: cx + metres * scale, y1: 0, y2: HEIGHT, stroke: "#e1e5ea" }),
    svg("text", { x: cx + metres * scale, y: HEIGHT - 6, "text-anchor": "middle", opacity: 0.6 }, `${metres} m`),
  ]);
  const points = (list) => list.map((point) => view.at(...point)).join(" ");
  const side = path.width / 2, nose = path.front - side, colour = colourOf(mode);
  return svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, class: "above", role: "img", "aria-label": "The moment from above" },
    ...grid,
    svg("polygon", { class: "path", points: points(path.outline), fill: colour, "fill-opacity": 0.12, stroke: colour, "stroke-opacity": 0.5 }),
    svg("polygon", { points: points([[-path.rear, side], [nose, side], [path.front, 0], [nose, -side], [-path.rear, -side]]), fill: INK }),
    beliefLayer(moment.beliefs, view),
    ...solid.map((source) => sourceLayer(source, moment.sources.indexOf(source), view)),
    ...captions(moment.beliefs, view, path.outline));
}

// Beside 3D sources a camera only confirms, so its own tracks and its region of the path decide nothing.
function inImage(source, place, mode, alone) {
  const { width, height, region: [left, top, right, bottom], tracks } = source.picture;
  const scale = Math.min(WIDTH / width, HEIGHT / height), margin = (WIDTH - width * scale) / 2;
  const view = { scale, at: (x, y) => [margin + x * scale, y * scale] };
  const region = { x: width * (left + right) / 2, y: height * (top + bottom) / 2, length: width * (right - left), width: height * (bottom - top), yaw: 0 };
  const style = { class: "path", fill: colourOf(mode), "fill-opacity": 0.12, stroke: colourOf(mode), "stroke-opacity": 0.5 };
  return svg("svg", { viewBox: `0 0 ${WIDTH} ${height * scale}`, class: "image", role: "img", "aria-label": "A camera's boxes" },
    ...(alone ? [outline(region, view, 0, style, "the path"), beliefLayer(tracks, view)] : []),
    sourceLayer(source, place, view),
    ...(alone ? captions(tracks, view, [[region.x, region.y]]) : []),
    svg("text", { x: 8, y: 16 }, `${source.name}, in its image`));
}

function tickBox(checked, colour, change, ...words) {
  const box = html("input", { type: "checkbox" });
  box.checked = checked;
  box.style.accentColor = colour;
  box.addEventListener("change", () => change(box.checked));
  return html("label", {}, box, ...words);
}

function describeMoment(moment, mode, causes) {
  const cause = html("div", { class: "why" }, ...causes.map((text) => html("div", {}, text)));
  if (!moment) return [cause, html("p", { class: "quiet" }, "This page has no room for the picture. Replay fewer or shorter bags at once to see it.")];
  const { sources, beliefs, figures: [speed, risk, limit, clear] } = moment, alone = sources.every((source) => source.picture);
  const drawings = html("div", {}), hidden = new Set();
  const redraw = (everything) => {
    drawings.replaceChildren(
      ...(moment.path && !alone ? [fromAbove(moment, mode, everything)] : []),
      ...sources.flatMap((source, n) => (source.picture?.width ? [inImage(source, n, mode, alone)] : [])));
    hide();
  };
  const hide = () => drawings.querySelectorAll("[data-source]").forEach((layer) => {
    layer.style.display = hidden.has(Number(layer.dataset.source)) ? "none" : "";
  });
  redraw(false);
  const counted = ({ rows, total }) => `${total} object${total === 1 ? "" : "s"}${total > rows.length ? `, the nearest ${rows.length} drawn` : ""}`;
  const legend = sources.map((source, n) => tickBox(true, sourceColour(n), (on) => { hidden[on ? "delete" : "add"](n); hide(); },
    html("b", { style: `color: ${sourceColour(n)}` }, source.name), ` ${counted(source.boxes)}, trust ${source.trust.toFixed(2)}`,
    source.name === moment.trusted ? ", trusted " : " ", html("span", { style: "color: var(--SAFE_STOP)" }, source.reason)));
  const key = Object.entries(FATE_TEXTS).map(([fate, text]) => html("span", {}, html("i", { style: `background: ${FATE_COLOURS[fate]}` }), text));
  const speedText = (value, otherwise) => (value === null ? otherwise : `${value.toFixed(1)} m/s`);
  return [
    cause,
    html("p", { class: "quiet" }, `Speed ${speedText(speed, "unknown")} · limit ${speedText(limit, "none")} · clear ${clear === null ? "without bound" : `${clear.toFixed(0)} m`} · risk ${risk?.toFixed(2)} · bag time ${moment.stamp}`),
    drawings,
    html("p", { class: "key" }, html("span", {}, beliefs.total > beliefs.rows.length ? `The monitor (${counted(beliefs)}):` : "The monitor:"), " ", ...key.flatMap((entry) => [entry, " "])),
    ...(moment.trusted ? [] : [html("p", { class: "notice" }, "No source was healthy, so this is the last view that the monitor had.")]),
    ...legend,
    ...(alone ? [] : [tickBox(false, INK, redraw, "Zoom out to every object")]),
  ];
}
