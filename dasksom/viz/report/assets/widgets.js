// Small helpers for the page. Users' text only ever enters it as text nodes.

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const formatCount = (count) => count.toLocaleString("en");

function element(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

function format(value, digits = 4) {
  const size = Math.abs(value);
  const rounded = Number(value.toPrecision(digits));
  return size && (size < 1e-3 || size >= 1e7) ? rounded.toExponential() : String(rounded);
}

/** The least and the largest finite value of some arrays. */
function extent(...arrays) {
  let [low, high] = [Infinity, -Infinity];
  for (const values of arrays) {
    for (const value of values) {
      if (value < low) low = value;
      if (value > high) high = value;
    }
  }
  if (low > high) return [0, 1];
  return [low, high > low ? high : low + (Math.abs(low) || 1)];
}

function painted(className, background) {
  const patch = element("span");
  patch.className = className;
  patch.style.background = background;
  return patch;
}

const swatch = (color, text) => element("span", painted("swatch", color), text);

/** Size a canvas to its stage, and return a context that draws in CSS pixels. */
function fitCanvas(canvas, aspect, maxHeight) {
  const width = Math.max(1, Math.min(canvas.parentElement.clientWidth, maxHeight * aspect));
  const height = Math.max(1, width / aspect);
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(canvas.width / width, canvas.height / height);
  return { context, width, height };
}

/** Stroke the current path in black on white, which shows on any colour. */
function strokeTwice(context, width) {
  Object.assign(context, { lineCap: "round", lineJoin: "round" });
  for (const [strokeStyle, lineWidth] of [["white", 2.2 * width], ["black", width]]) {
    Object.assign(context, { strokeStyle, lineWidth });
    context.stroke();
  }
}

/** Call `point` with the shares of the canvas's sides, and `move` with an arrow key's steps. */
function steer(canvas, point, move) {
  const follow = (event) => {
    const box = canvas.getBoundingClientRect();
    point((event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height);
  };
  canvas.addEventListener("click", follow);
  canvas.addEventListener("mousemove", (event) => event.buttons === 1 && follow(event));
  canvas.addEventListener("keydown", (event) => {
    if (!(event.key in ARROWS)) return;
    event.preventDefault();
    move(...ARROWS[event.key].map((step) => step * (event.shiftKey ? 10 : 1)));
  });
}
