// The map: drawing its cells, and finding the one under the pointer.

const GRID = MODEL.grid;
const MAP_MARGIN = 0.15;
const [MAP_LEFT, MAP_BOTTOM] = GRID.bounds[0].map((edge) => edge - MAP_MARGIN);
const [MAP_RIGHT, MAP_TOP] = GRID.bounds[1].map((edge) => edge + MAP_MARGIN);

const cellOf = (unit) => [unit % GRID.columns, Math.floor(unit / GRID.columns)];

function centerOf(unit) {
  const [column, row] = cellOf(unit);
  return [column + GRID.shift * (row % 2), row * GRID.rowHeight];
}

/** The unit nearest to a point, given as shares of the canvas's sides. */
function unitAt(across, down) {
  const x = MAP_LEFT + across * (MAP_RIGHT - MAP_LEFT);
  const y = MAP_TOP - down * (MAP_TOP - MAP_BOTTOM);
  const distance = (unit) => Math.hypot(centerOf(unit)[0] - x, centerOf(unit)[1] - y);
  const [below, above] = [Math.floor, Math.ceil].map((round) => {
    const row = clamp(round(y / GRID.rowHeight), 0, GRID.rows - 1);
    return row * GRID.columns + clamp(Math.round(x - GRID.shift * (row % 2)), 0, GRID.columns - 1);
  });
  return distance(below) <= distance(above) ? below : above;
}

/** The unit some steps away on the screen, where row 0 is at the bottom. */
function unitBeside(unit, right, down) {
  const confine = (at, size) => (GRID.toroidal ? ((at % size) + size) % size : clamp(at, 0, size - 1));
  const [column, row] = cellOf(unit);
  return confine(row - down, GRID.rows) * GRID.columns + confine(column + right, GRID.columns);
}

function drawMap(canvas, layer, chosen, borders) {
  const { context, width } = fitCanvas(canvas, (MAP_RIGHT - MAP_LEFT) / (MAP_TOP - MAP_BOTTOM), 460);
  const size = width / (MAP_RIGHT - MAP_LEFT);
  const onScreen = (x, y) => [(x - MAP_LEFT) * size, (MAP_TOP - y) * size];
  const outline = (unit, growth = 1) => {
    const [x, y] = centerOf(unit);
    context.beginPath();
    for (const [dx, dy] of GRID.corners) context.lineTo(...onScreen(x + growth * dx, y + growth * dy));
    context.closePath();
  };

  context.lineWidth = 0.6;
  for (let unit = 0; unit < N_UNITS; unit++) {
    const color = layer.color(unit);
    context.fillStyle = color ? css(color) : "white";
    context.strokeStyle = color ? css(color) : "#d9d9d9";
    outline(unit);
    context.fill();
    context.stroke();
  }
  context.beginPath();
  for (let at = 0; at < borders.length; at += 4) {
    context.moveTo(...onScreen(borders[at], borders[at + 1]));
    context.lineTo(...onScreen(borders[at + 2], borders[at + 3]));
  }
  strokeTwice(context, 1.1);
  if (chosen >= 0) {
    outline(chosen, Math.max(1, 12 / size));
    strokeTwice(context, 2.2);
  }
}
