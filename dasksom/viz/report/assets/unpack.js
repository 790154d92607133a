// Reading the arrays that packing.py wrote.

const ARRAY_TYPES = {
  uint8: Uint8Array,
  uint16: Uint16Array,
  int16: Int16Array,
  int32: Int32Array,
  float32: Float32Array,
  float64: Float64Array,
};

/** Whole steps above each row's least value. The largest code stands for NaN. */
class Rounded {
  constructor(packed) {
    Object.assign(this, packed, { rows: packed.low.length, gap: 2 ** packed.bits - 1 });
  }

  at(row, column) {
    const at = row * this.columns + column;
    const code = this.bits === 4 ? (this.codes[at >> 1] >> (4 * (at & 1))) & 15 : this.codes[at];
    return code === this.gap ? NaN : this.low[row] + code * this.step[row];
  }
}

function revive(key, value) {
  if (value?.base64 !== undefined) {
    const text = atob(value.base64);
    const bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
    return new ARRAY_TYPES[value.type](bytes.buffer);
  }
  return value?.codes && value.step ? new Rounded(value) : value;
}

const MODEL = JSON.parse(document.getElementById("payload").textContent, revive);
const N_UNITS = MODEL.grid.columns * MODEL.grid.rows;

function prototypeValue(unit, channel) {
  const { scores, loadings } = MODEL.codebook;
  let value = loadings ? 0 : scores.at(channel, unit);
  for (let k = 0; loadings && k < loadings.rows; k++) {
    value += scores.at(k, unit) * loadings.at(k, channel);
  }
  return MODEL.center[channel] + MODEL.scale[channel] * value;
}

function prototypeOf(unit) {
  return MODEL.center.map((_, channel) => prototypeValue(unit, channel));
}

function measuredOf(unit, residuals, row) {
  return prototypeOf(unit).map((value, at) => value + MODEL.scale[at] * residuals.at(row, at));
}

/** An image or a table. A spot is one of its shown pixels or samples. */
class Scene {
  constructor(packed, firstRow) {
    Object.assign(this, packed);
    this.endRow = firstRow;
    this.rows = Int32Array.from(this.units, (unit) => (unit < 0 ? -1 : this.endRow++));
  }

  error(spot) {
    return this.units[spot] < 0 ? NaN : Math.exp(this.logErrors.at(0, spot)) || 0;
  }

  isNovel(spot) {
    return Boolean((this.novel[spot >> 3] >> (7 - (spot & 7))) & 1);
  }

  nameOf(spot) {
    if (!this.image) return this.names[spot];
    const { width, dims } = this.image;
    const [row, column] = [Math.floor(spot / width), spot % width];
    return `${dims[0]} ${row * this.step}, ${dims[1]} ${column * this.step}`;
  }

  /** All that the page holds about one spot. */
  spectrum(spot) {
    const [unit, { spectra }] = [this.units[spot], MODEL.data];
    const values = spectra && unit >= 0 ? measuredOf(unit, spectra, this.rows[spot]) : null;
    const [name, error, isNovel] = [this.nameOf(spot), this.error(spot), this.isNovel(spot)];
    return { spot, unit, name, error, isNovel, values };
  }
}

const SCENES = [];
for (const packed of MODEL.data?.scenes ?? []) {
  SCENES.push(new Scene(packed, SCENES.at(-1)?.endRow ?? 0));
}
