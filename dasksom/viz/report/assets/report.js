// What is chosen, and how the controls change it.

const LAYERS = fixedLayers();

// `listedUnit` lags behind `unit` while the user walks through the list of samples.
const chosen = { unit: -1, listedUnit: -1, spectrum: null };

const currentScene = () => SCENES[byId("scene-choice").selectedIndex];
const currentChannel = () => CHANNELS[byId("channel").valueAsNumber];
const currentLayer = () => LAYERS[byId("layer").selectedIndex] ?? channelLayer(currentChannel());

function choose(unit, spectrum = null, listedUnit = unit) {
  Object.assign(chosen, { unit, spectrum, listedUnit });
  draw();
}

function chooseSpot(spot) {
  const spectrum = currentScene().spectrum(spot);
  choose(spectrum.unit, spectrum, chosen.listedUnit);
}

function showMap(layer) {
  const borders = MODEL.clusters && byId("borders").checked ? MODEL.clusters.borders : [];
  drawMap(byId("map"), layer, chosen.unit, borders);
  byId("map-key").replaceChildren(...layer.key());
  byId("channel-name").value = currentChannel().name;
  byId("channel").setAttribute("aria-valuetext", currentChannel().name);
}

function showScene(scene, mapLayer) {
  const [note, spot] = [byId("scene-note"), chosen.spectrum?.spot ?? null];
  byId("scene-title").textContent = scene.image ? "Scene" : "Samples";
  for (const node of document.querySelectorAll(".for-image")) node.hidden = !scene.image;
  for (const node of document.querySelectorAll(".for-table")) node.hidden = Boolean(scene.image);
  if (scene.image) {
    const layer = sceneLayers(scene, mapLayer)[byId("scene-layer").selectedIndex];
    note.textContent = drawScene(byId("scene"), scene, layer, chosen.unit, spot);
    byId("scene-key").replaceChildren(...layer.key());
  } else {
    const [list, top] = [byId("samples"), byId("samples").scrollTop];
    note.textContent = listSamples(list, scene, byId("find").value, chosen.listedUnit);
    list.scrollTop = top;
    list.value = chosen.spectrum?.name === scene.names[spot] ? spot : "";
  }
}

function status({ unit, spectrum }) {
  if (unit < 0) return spectrum ? `${spectrum.name} was skipped` : "Choose a unit on the map";
  const [column, row] = cellOf(unit);
  const place = `${unit} (column ${column}, row ${row})`;
  return spectrum ? `${spectrum.name} on unit ${place}` : `Unit ${place}`;
}

function facts({ unit, spectrum }) {
  if (unit < 0) return "Click, drag, or use Tab and the arrow keys. Escape clears the choice.";
  const own = MODEL.layers.flatMap(({ values, scale, isCount }) => {
    if (isCount) return `${scale.label}: ${formatCount(values[unit] || 0)}`;
    return Number.isNaN(values[unit]) ? [] : `${scale.label}: ${format(values[unit])}`;
  });
  if (MODEL.clusters) own.push(`cluster: ${MODEL.clusters.names[MODEL.clusters.codes[unit]]}`);
  const sentences = [
    spectrum && `Quantization error: ${format(spectrum.error, 3)}${spectrum.isNovel ? ", novel" : ""}.`,
    spectrum && !spectrum.values && "The data are too large for this page to hold each spectrum.",
    `The unit's ${own.join("; ")}.`,
  ];
  return sentences.filter(Boolean).join(" ");
}

function showSpectrum() {
  const measured = chosen.spectrum?.values;
  const prototype = chosen.unit < 0 ? null : prototypeOf(chosen.unit);
  const series = { mean: MODEL.center, measured, prototype };
  const key = [
    prototype && swatch("var(--prototype)", "prototype"),
    measured && swatch("var(--measured)", "measured"),
    swatch("#aaa", "mean of the training spectra"),
  ];
  const charts = byId("spectra");
  charts.replaceChildren(...spectrumCharts(series, charts.clientWidth, 320, currentChannel()));
  byId("spectrum-key").replaceChildren(...key.filter(Boolean));
  byId("status").textContent = status(chosen);
  byId("facts").textContent = facts(chosen);
  byId("clear").disabled = !prototype && !chosen.spectrum;
}

function draw() {
  const layer = currentLayer();
  showMap(layer);
  if (SCENES.length) showScene(currentScene(), layer);
  showSpectrum();
}

/** Add a card to a grid, and chart it anew whenever its width changes. */
function addCard(grid, card, charts) {
  const holder = card.appendChild(element("div"));
  grid.append(card);
  return () => holder.replaceChildren(...charts(holder.clientWidth));
}

function addNovelCard(item, rank) {
  const { name, unit, error } = item;
  const measured = measuredOf(unit, MODEL.data.novel.residuals, rank);
  const card = element("button", element("strong", name), ` · error ${format(error)}`);
  card.addEventListener("click", () => {
    byId("scene-choice").selectedIndex = item.scene;
    choose(unit, { ...item, values: measured, isNovel: error > MODEL.cutoff });
    byId("spectrum-section").scrollIntoView({ block: "nearest" });
  });
  const series = { measured, prototype: prototypeOf(unit) };
  return addCard(byId("novel"), card, (width) => spectrumCharts(series, width, 150));
}

function fillControls() {
  const fill = (id, titles) => byId(id).append(...titles.map((title) => new Option(title)));
  byId("channel").max = CHANNELS.length - 1;
  byId("channel").value = CHANNELS.findIndex(({ axis, at }) => at === axis.telling);
  fill("layer", [...LAYERS, channelLayer(currentChannel())].map(({ title }) => title));
  if (SCENES.length) {
    fill("scene-choice", SCENES.map(({ name }) => name));
    fill("scene-layer", sceneLayers(SCENES[0], LAYERS[0]).map(({ title }) => title));
  }
  for (const id of ["scene-section", "novel-section", "data-summary"]) byId(id).hidden = !SCENES.length;
  byId("scene-control").hidden = SCENES.length < 2;
  byId("borders-control").hidden = !MODEL.clusters;
  byId("history-section").hidden = !MODEL.epochs.length;
}

function listen() {
  for (const id of ["layer", "borders", "scene-layer", "find"]) byId(id).addEventListener("input", draw);
  byId("channel").addEventListener("input", () => {
    byId("layer").selectedIndex = LAYERS.length;
    draw();
  });
  byId("scene-choice").addEventListener("input", () => choose(chosen.unit));
  byId("samples").addEventListener("change", ({ target }) => chooseSpot(Number(target.value)));
  byId("clear").addEventListener("click", () => choose(-1));
  addEventListener("keydown", ({ key }) => key === "Escape" && choose(-1));
  steer(
    byId("map"),
    (across, down) => choose(unitAt(across, down)),
    (right, down) => choose(chosen.unit < 0 ? 0 : unitBeside(chosen.unit, right, down)),
  );
  const choosePixel = (column, row) => {
    const { width, height } = currentScene().image;
    chooseSpot(clamp(Math.floor(row), 0, height - 1) * width + clamp(Math.floor(column), 0, width - 1));
  };
  steer(
    byId("scene"),
    (across, down) => choosePixel(across * currentScene().image.width, down * currentScene().image.height),
    (right, down) => {
      const [{ width }, spot] = [currentScene().image, chosen.spectrum?.spot];
      if (spot === undefined) chooseSpot(firstSpotOf(currentScene(), chosen.unit));
      else choosePixel((spot % width) + right, spot / width + down);
    },
  );
}

function start() {
  fillControls();
  listen();
  const curves = MODEL.epochs.length ? MODEL.history : [];
  const cards = [
    ...(MODEL.data?.novel.items ?? []).map(addNovelCard),
    ...curves.map((curve) => addCard(byId("history"), element("div"), (width) => [historyChart(curve, width)])),
  ];
  const layOut = () => [draw, ...cards].forEach((redraw) => redraw());
  addEventListener("resize", layOut);
  layOut();
}

start();
