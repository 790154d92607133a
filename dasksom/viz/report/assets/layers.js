// A layer has a title, a `color` as [r, g, b] or null for each unit or spot, and a `key`.

const css = (color) => `rgb(${color.join(" ")})`;
const entry = (palette, at) => [palette[3 * at], palette[3 * at + 1], palette[3 * at + 2]];

function scaleLayer(title, valueOf, { label, low, high, isLog, isClipped, palette }) {
  const warp = isLog ? Math.log : (value) => value;
  const color = (at) => {
    const share = (warp(valueOf(at)) - warp(low)) / (warp(high) - warp(low));
    return Number.isNaN(share) ? null : entry(palette, clamp(Math.floor(256 * share), 0, 255));
  };
  const key = () => {
    const stops = Array.from({ length: 18 }, (_, i) => css(entry(palette, 15 * i)));
    const ramp = painted("ramp", `linear-gradient(to right, ${stops})`);
    return [
      element("span", format(low), ramp, `${isClipped ? "≥ " : ""}${format(high)}`),
      element("span", label + (isLog ? " (logarithmic)" : "")),
    ];
  };
  return { title, color, key };
}

function classLayer(title, codeOf, names, colors) {
  const triples = colors.map((hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16)));
  return {
    title,
    color: (at) => triples[codeOf(at)] ?? null,
    key: () => names.map((name, code) => swatch(colors[code], name)),
  };
}

/** The channels in use, in the order of the slider. */
const CHANNELS = MODEL.axes.flatMap((axis) =>
  axis.names
    .map((name, at) => ({ axis, at, name: axis.layer ? `${axis.layer}: ${name}` : name }))
    .sort((a, b) => axis.places[a.at] - axis.places[b.at]),
);

function channelLayer({ axis, at, name }) {
  const values = new Float64Array(N_UNITS).map((_, unit) => prototypeValue(unit, axis.start + at));
  const [low, high] = extent(values);
  const scale = { label: `${axis.valueLabel} at ${name}`, low, high, palette: MODEL.valueColors };
  return scaleLayer("One channel", (unit) => values[unit], scale);
}

/** The map's layers that never change. That of one channel follows them. */
function fixedLayers() {
  const { clusters, unitColors, layers } = MODEL;
  const similarity = {
    title: "Unit colours",
    color: (unit) => entry(unitColors, unit),
    key: () => ["Similar colours stand for similar spectra."],
  };
  return [
    similarity,
    clusters && classLayer("Clusters", (unit) => clusters.codes[unit], clusters.names, clusters.colors),
    ...layers.map(({ title, values, scale }) => scaleLayer(title, (unit) => values[unit], scale)),
  ].filter(Boolean);
}

function sceneLayers(scene, mapLayer) {
  const { units } = scene;
  const colors = Array.from({ length: N_UNITS }, (_, unit) => mapLayer.color(unit));
  const verdict = (spot) => (units[spot] < 0 ? -1 : Number(scene.isNovel(spot)));
  return [
    { title: "Colours of the map", color: (spot) => colors[units[spot]] ?? null, key: mapLayer.key },
    scaleLayer("Quantization error", (spot) => scene.error(spot), MODEL.data.errorScale),
    classLayer("Novel spectra", verdict, ["ordinary", "novel"], ["#d9d9d9", "#d55e00"]),
  ];
}
