// The 3-D heart. `heart` comes from subject_page.py. Its axes point to the septum, anterior, and from apex to base.
const NO_VALUE = 255, LEVELS = 254, GREY = "#b8b8b8", TIMES = ["activation_ms", "repolarisation_ms"];
const MOST_ISOCHRONES = 100, LIFT_MM = 0.25, LABEL_MARGIN = 0.07, PRINT = { format: "png", width: 1000, height: 750, scale: 3, filename: "heart" };
const LIGHT = { lighting: { ambient: 0.5, diffuse: 0.65, specular: 0.12, roughness: 0.6, fresnel: 0 }, lightposition: { x: -1e5, y: 1e5, z: -1e5 } };
const control = (id) => document.getElementById(id);
const unpack = async (text, Kind) => new Kind(await unpacked(text).arrayBuffer());
const vertices = await unpack(heart.vertices, Float32Array), faces = await unpack(heart.faces, Uint16Array);
const vertexPoints = await unpack(heart.vertexPoints, Uint16Array), voxelPoints = await unpack(heart.voxelPoints, Uint16Array);
for (const map of Object.values(heart.maps)) map.levels = await unpack(map.levels, Uint8Array);
await plotlyLoaded;
const low = heart.corner, high = low.map((start, axis) => start + heart.spacing * (heart.shape[axis] - 1));
const EYES = { "-1": [-1.0, 1.3, 0.55], 0: [1.7, 0.3, 0.3], 1: [-0.2, 1.7, 0.3], 2: [-0.2, -1.15, 1.25] };
const columns = (rows) => [0, 1, 2].map((axis) => rows.map((row) => row?.[axis] ?? null));

// Triangles, with the result's points that colour each of their corners.
function cutWall(axis, share) {
  const level = axis < 0 ? 0 : Math.round(share * (heart.shape[axis] - 1));
  const plane = axis < 0 ? Infinity : low[axis] + heart.spacing * level;
  const corners = [], sources = [], triangles = [], wall = { axis, plane, corners, sources, triangles };
  for (let vertex = 0; vertex < vertices.length / 3; vertex++) {
    corners.push([0, 1, 2].map((own) => Math.min(vertices[3 * vertex + own], own === axis ? plane : Infinity)));
    sources.push(vertexPoints.subarray(vertex * heart.pointsPerVertex, (vertex + 1) * heart.pointsPerVertex));
  }
  for (let face = 0; face < faces.length; face += 3) {
    const own = faces.subarray(face, face + 3);
    if (axis < 0 || own.some((vertex) => vertices[3 * vertex + axis] < plane)) triangles.push(own);
  }
  if (axis >= 0) addCutFace(wall, level);
  return wall;
}

// A square for each voxel of wall. Neighbours share their corners, so that colours and isochrones run on.
function addCutFace({ axis, corners, sources, triangles }, level) {
  const [across, up] = [(axis + 1) % 3, (axis + 2) % 3], known = new Map();
  const indexOf = (a, b) => Object.assign([], { [axis]: level, [across]: a, [up]: b });
  const pointAt = (a, b) => {
    const index = indexOf(a, b);
    return voxelPoints[(index[0] * heart.shape[1] + index[1]) * heart.shape[2] + index[2]] - 1;
  };
  const cornerAt = (a, b) => {
    if (!known.has(`${a} ${b}`)) {
      known.set(`${a} ${b}`, corners.length);
      corners.push(indexOf(a, b).map((step, own) => low[own] + heart.spacing * (step + (own === axis ? 0.1 : -0.5))));
      const around = [-1, 0, -2, 1];
      sources.push(around.flatMap((da) => around.map((db) => pointAt(a + da, b + db))).filter((point) => point >= 0));
    }
    return known.get(`${a} ${b}`);
  };
  for (let a = 0; a < heart.shape[across]; a++) {
    for (let b = 0; b < heart.shape[up]; b++) {
      if (pointAt(a, b) < 0) continue;
      const square = [cornerAt(a, b), cornerAt(a + 1, b), cornerAt(a + 1, b + 1), cornerAt(a, b + 1)];
      triangles.push(square.slice(0, 3), [square[0], square[2], square[3]]);
    }
  }
}

// A corner whose nearest point has no value has none either.
function valuesOf(map, frame = 0) {
  const levels = map.levels.subarray(frame * heart.points, (frame + 1) * heart.points);
  return wall.sources.map((points) => {
    if (levels[points[0]] === NO_VALUE) return NaN;
    const known = Array.from(points, (point) => levels[point]).filter((level) => level !== NO_VALUE);
    return map.least + ((map.most - map.least) * known.reduce((sum, level) => sum + level, 0)) / (LEVELS * known.length);
  });
}

function meshOf(triangles, more) {
  const [x, y, z] = columns(wall.corners), [i, j, k] = columns(triangles);
  return { type: "mesh3d", x, y, z, i, j, k, ...LIGHT, ...more };
}

// Lines where the values pass each level, lifted a little so that the surface does not hide them.
function contours(values, levels, line) {
  const ends = [];
  for (const triangle of wall.triangles) {
    const own = Array.from(triangle, (corner) => values[corner]), places = Array.from(triangle, (corner) => wall.corners[corner]);
    for (const level of levels.filter((level) => Math.min(...own) < level && level <= Math.max(...own))) {
      const [u, v] = [1, 2].map((corner) => places[corner].map((at, axis) => at - places[0][axis]));
      const normal = [0, 1, 2].map((axis) => u[(axis + 1) % 3] * v[(axis + 2) % 3] - u[(axis + 2) % 3] * v[(axis + 1) % 3]);
      const lift = LIFT_MM / (Math.hypot(...normal) || 1);
      for (const [from, to] of [[0, 1], [1, 2], [2, 0]].filter(([from, to]) => own[from] < level !== own[to] < level)) {
        const share = (level - own[from]) / (own[to] - own[from]);
        ends.push(places[from].map((at, axis) => at + share * (places[to][axis] - at) + lift * normal[axis]));
      }
      ends.push(null);
    }
  }
  const [x, y, z] = columns(ends);
  return { type: "scatter3d", mode: "lines", x, y, z, line, hoverinfo: "skip" };
}

// What was cut away gets no label, which would float over the wall behind it.
function labels() {
  const middle = (high[2] + low[2]) / 2, named = { Apex: [0, 0, low[2]], Base: [0, 0, high[2]] };
  if (heart.oriented) {
    Object.assign(named, { RV: [high[0], 0, middle], Lateral: [low[0], 0, middle] });
    Object.assign(named, { Anterior: [0, high[1], middle], Inferior: [0, low[1], middle] });
  }
  const clear = (at, axis) => at + LABEL_MARGIN * (high[axis] - low[axis]) * ((at === high[axis]) - (at === low[axis]));
  const text = Object.keys(named).filter((name) => wall.axis < 0 || named[name][wall.axis] !== high[wall.axis]);
  const [x, y, z] = columns(text.map((name) => named[name].map((at, axis) => (axis === wall.axis && at !== low[axis] ? wall.plane : clear(at, axis)))));
  // A label may lie over the dark heart or the white page.
  const textfont = { size: 15, color: "#f0647a" };
  return { type: "scatter3d", mode: "text", x, y, z, text, textposition: "middle center", textfont, hoverinfo: "skip" };
}

function overlays(name, map, values) {
  const traces = [], step = Math.max(+control("isochrones").value, 0);
  if (TIMES.includes(name) && step) {
    const first = Math.ceil(map.least / step), count = Math.min(Math.floor(map.most / step) - first + 1, MOST_ISOCHRONES);
    traces.push(contours(values, Array.from({ length: count }, (_, place) => step * (first + place)), { color: "#20242a", width: 2 }));
  }
  if (control("reference")?.checked) traces.push(contours(valuesOf(heart.maps["reference/scar"]), [0.5], { color: "#00c2d1", width: 6 }));
  const [x, y, z] = columns(heart.sites);
  if (x.length) traces.push({ type: "scatter3d", mode: "markers", x, y, z, marker: { size: 8, color: "#d1495b" }, hovertemplate: "Pacing site<extra></extra>" });
  return traces;
}

let wall = cutWall(-1, 0);

function draw() {
  const name = control("map").value, map = heart.maps[name], frame = name === "potential" ? +control("time").value : 0;
  const values = valuesOf(map, frame), intensity = values.map((value) => (Number.isNaN(value) ? map.least : value));
  const silent = (triangle) => triangle.some((corner) => Number.isNaN(values[corner]));
  const colorscale = map.colours.map((colour, place) => [place / (map.colours.length - 1), colour]);
  const colorbar = { title: { text: map.label, side: "right" }, len: 0.75, thickness: 16 };
  const traces = [labels(), meshOf(wall.triangles.filter((triangle) => !silent(triangle)), {
    intensity, colorscale, colorbar, cmin: map.low, cmax: map.high, hovertemplate: "%{intensity:.3g}<extra></extra>",
  }), ...overlays(name, map, values)];
  const grey = wall.triangles.filter(silent);
  if (grey.length) traces.push(meshOf(grey, { color: GREY, hoverinfo: "skip" }));
  const [x, y, z] = EYES[control("cut").value], span = Math.max(...high.map((end, axis) => end - low[axis]));
  const scene = { aspectmode: "cube", camera: { eye: { x: 0.64 * x, y: 0.64 * y, z: 0.64 * z } }, uirevision: control("cut").value };
  ["xaxis", "yaxis", "zaxis"].forEach((key, axis) => {
    const middle = (low[axis] + high[axis]) / 2;
    scene[key] = { visible: false, range: [middle - 0.62 * span, middle + 0.62 * span] };
  });
  control("clock").value = name === "potential" ? `${heart.times[frame]} ms` : "";
  control("depth").disabled = control("cut").value === "-1";
  control("isochrones").disabled = !TIMES.includes(name);
  for (const end of ["low", "high"]) control(end).value = +map[end].toPrecision(3);
  const layout = { scene, showlegend: false, margin: { l: 0, r: 0, t: 0, b: 0 } };
  return Plotly.react("heart", traces, layout, { ...PLOT_CONFIG, toImageButtonOptions: PRINT });
}

for (const name of heart.order) control("map").add(new Option(heart.maps[name].label, name));
control("map").value = heart.first;
control("time").max = heart.times.length - 1;
for (const id of ["map", "isochrones", "reference"]) control(id)?.addEventListener("input", draw);
control("time").oninput = () => {
  control("map").value = "potential";
  draw();
};
control("low").onchange = control("high").onchange = () => {
  const [from, to] = ["low", "high"].map((id) => control(id).valueAsNumber);
  if (from < to) Object.assign(heart.maps[control("map").value], { low: from, high: to });
  draw();
};
control("cut").oninput = control("depth").oninput = () => {
  wall = cutWall(+control("cut").value, control("depth").value / 100);
  draw();
};
control("save").onclick = () => Plotly.downloadImage("heart", PRINT);
draw();
