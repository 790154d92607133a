// Line charts, as SVG of the width that they are shown at.

const LETTER_WIDTH = 6.8;

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function roundTicks(low, high, about, least = 0) {
  const rough = (high - low) / about;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(least, power * [1, 2, 5, 10].find((factor) => 1.3 * factor * power >= rough));
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

/**
 * Draw `series`, which maps class names to values. The axis has `places` from 0 to 1, the `trace`
 * in which to visit them (-1 lifts the pen), `ticks` as [place, text], `cuts` and both labels.
 */
function lineChart(axis, series, width, height, cursor = null) {
  const [low, high] = extent(...Object.values(series));
  const levels = roundTicks(low, high, Math.max(4, height / 55)).map((level) => [level, format(level, 7)]);
  const left = 24 + LETTER_WIDTH * Math.max(3, ...levels.map(([, text]) => text.length));
  const [right, top, bottom] = [width - 8, 8, height - 34];
  const x = (place) => (left + place * (right - left)).toFixed(2);
  const y = (value) => (bottom - 4 - ((value - low) / (high - low)) * (bottom - 4 - top)).toFixed(2);
  const text = (words, attributes) => shape("text", { "text-anchor": "middle", ...attributes }, words);

  const label = `${axis.valueLabel} by ${axis.label}`;
  const chart = shape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label });
  for (const [from, to] of axis.cuts) {
    const size = { width: x(to) - x(from), height: bottom - top };
    chart.append(shape("rect", { class: "cut", x: x(from), y: top, ...size }));
  }
  for (const [level, words] of levels) {
    chart.append(
      shape("path", { class: "rule", d: `M${left} ${y(level)}H${right}` }),
      text(words, { x: left - 5, y: y(level), dy: 4, "text-anchor": "end" }),
    );
  }
  let free = 0;
  for (const [place, words] of axis.ticks) {
    const [middle, reach] = [Number(x(place)), (LETTER_WIDTH * words.length) / 2];
    if (middle - reach < free || middle + reach > width) continue;
    free = middle + reach + 8;
    chart.append(
      shape("path", { class: "rule", d: `M${middle} ${bottom}v4` }),
      text(words, { x: middle, y: bottom + 15 }),
    );
  }
  chart.append(
    shape("path", { class: "rule", d: `M${left} ${bottom}H${right}` }),
    text(axis.label, { x: x(0.5), y: height - 4 }),
    text(axis.valueLabel, { transform: `translate(11 ${(top + bottom) / 2}) rotate(-90)` }),
  );
  if (cursor !== null) {
    chart.append(shape("path", { class: "cursor", d: `M${x(axis.places[cursor])} ${top}V${bottom}` }));
  }
  for (const [name, values] of Object.entries(series)) {
    const steps = Array.from(axis.trace, (at, i) => {
      if (!Number.isFinite(values[at])) return "";
      const point = `${x(axis.places[at])} ${y(values[at])}`;
      return Number.isFinite(values[axis.trace[i - 1]]) ? `L${point}` : `M${point}h0`;
    });
    chart.append(shape("path", { class: name, d: steps.join("") }));
  }
  return chart;
}

/** Chart spectra over all channels in use, in one panel for each layer. */
function spectrumCharts(series, width, height, channel = null) {
  return MODEL.axes.map((axis) => {
    const own = Object.entries(series)
      .filter(([, values]) => values)
      .map(([name, values]) => [name, values.subarray(axis.start, axis.start + axis.names.length)]);
    const label = axis.layer ? `${axis.layer}: ${axis.label}` : axis.label;
    const cursor = channel?.axis === axis ? channel.at : null;
    const ownHeight = Math.max(130, height / MODEL.axes.length);
    return lineChart({ ...axis, label }, Object.fromEntries(own), width, ownHeight, cursor);
  });
}

function historyChart({ label, values }, width) {
  const last = Math.max(1, MODEL.epochs.at(-1));
  const axis = {
    label: "epoch",
    valueLabel: label,
    places: MODEL.epochs.map((epoch) => epoch / last),
    trace: [...MODEL.epochs.keys()],
    ticks: roundTicks(0, last, 5, 1).map((epoch) => [epoch / last, String(epoch)]),
    cuts: [],
  };
  return lineChart(axis, { curve: values }, width, 230);
}
