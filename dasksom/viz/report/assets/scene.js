// The spectra beside the map: an image of pixels, or a list of samples.

const MAX_LISTED = 500;
const MAX_RINGED = 400;
const DIMMED_OPACITY = 95;

function spotsOf(scene, isWanted) {
  const spots = [];
  for (let spot = 0; spot < scene.units.length; spot++) if (isWanted(spot)) spots.push(spot);
  return spots;
}

/** Where the arrow keys start: at a unit's first pixel, or else in the corner. */
const firstSpotOf = (scene, unit) => (unit < 0 ? 0 : Math.max(0, scene.units.indexOf(unit)));

/** Draw an image. With a chosen unit, its pixels stand out and all others fade. */
function drawScene(canvas, scene, layer, unit, spot) {
  const { width: columns, height: rows } = scene.image;
  const pixels = new ImageData(columns, rows);
  for (let at = 0; at < scene.units.length; at++) {
    const color = layer.color(at);
    if (!color) continue;
    pixels.data.set(color, 4 * at);
    pixels.data[4 * at + 3] = unit < 0 || scene.units[at] === unit ? 255 : DIMMED_OPACITY;
  }
  const source = Object.assign(element("canvas"), { width: columns, height: rows });
  source.getContext("2d").putImageData(pixels, 0, 0);

  // A long strip is stretched, so that it can still be seen and clicked.
  const { context, width, height } = fitCanvas(canvas, clamp(columns / rows, 1 / 8, 8), 460);
  context.imageSmoothingEnabled = false;
  context.drawImage(source, 0, 0, width, height);
  const [across, down] = [width / columns, height / rows];
  const frame = (at, margin) => {
    const [x, y] = [(at % columns) * across, Math.floor(at / columns) * down];
    context.rect(x - margin, y - margin, across + 2 * margin, down + 2 * margin);
  };
  const lit = unit < 0 ? [] : spotsOf(scene, (at) => scene.units[at] === unit);
  if (lit.length <= MAX_RINGED) {
    context.beginPath();
    for (const at of lit) frame(at, 0.5);
    context.stroke();
  }
  if (spot !== null) {
    context.beginPath();
    frame(spot, 4);
    strokeTwice(context, 1.6);
  }
  const notes = [
    unit < 0 ? "Choose a pixel to find its unit." : `Pixels of unit ${unit}: ${formatCount(lit.length)}.`,
    scene.step > 1 && `One in ${scene.step} rows and columns is shown.`,
    scene.units.includes(-1) && "Skipped pixels are blank.",
  ];
  return notes.filter(Boolean).join(" ");
}

/** List the samples whose names hold `query`, or else those of a unit, or else all. */
function listSamples(list, scene, query, unit) {
  const isWanted = query
    ? (spot) => scene.names[spot].toLowerCase().includes(query.toLowerCase())
    : (spot) => unit < 0 || scene.units[spot] === unit;
  const spots = spotsOf(scene, isWanted);
  const options = spots.slice(0, MAX_LISTED).map((spot) => {
    const place = scene.units[spot] < 0 ? "skipped" : `unit ${scene.units[spot]}`;
    return new Option(`${scene.names[spot]} · ${place}${scene.isNovel(spot) ? " · novel" : ""}`, spot);
  });
  list.replaceChildren(...options);
  const notes = [
    `Samples${query || unit < 0 ? "" : ` on unit ${unit}`}: ${formatCount(spots.length)}.`,
    spots.length > MAX_LISTED && `The first ${MAX_LISTED} are listed.`,
    scene.step > 1 && `One in ${scene.step} samples is in this report.`,
  ];
  return notes.filter(Boolean).join(" ");
}
