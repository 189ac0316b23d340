// The 3-D heart. `heart` comes from subject_page.py. Its axes point to the septum, anterior, and from apex to base.
const NO_VALUE = 255, LEVELS = 254, GREY = "#b8b8b8";
const control = (id) => document.getElementById(id);
const unpack = async (text, Kind) => new Kind(await unpacked(text).arrayBuffer());
const vertices = await unpack(heart.vertices, Float32Array), faces = await unpack(heart.faces, Uint16Array);
const vertexPoints = await unpack(heart.vertexPoints, Uint16Array), voxelPoints = await unpack(heart.voxelPoints, Uint16Array);
for (const map of Object.values(heart.maps)) map.levels = await unpack(map.levels, Uint8Array);
await plotlyLoaded;
const low = heart.corner, high = low.map((start, axis) => start + heart.spacing * (heart.shape[axis] - 1));
const EYES = { "-1": [-1.0, 1.3, 0.55], 0: [1.7, 0.3, 0.3], 1: [-0.2, 1.7, 0.3], 2: [-0.2, -1.15, 1.25] };

// Triangles, with the result's points that colour each of their corners.
function cutWall(axis, share) {
  const level = axis < 0 ? 0 : Math.round(share * (heart.shape[axis] - 1));
  const plane = axis < 0 ? Infinity : low[axis] + heart.spacing * level;
  const corners = [], sources = [], triangles = [];
  for (let vertex = 0; vertex < vertices.length; vertex += 3) {
    corners.push([0, 1, 2].map((own) => (own === axis ? Math.min(vertices[vertex + own], plane) : vertices[vertex + own])));
    sources.push(vertexPoints.subarray(vertex, vertex + 3));
  }
  for (let face = 0; face < faces.length; face += 3) {
    const own = faces.subarray(face, face + 3);
    if (axis < 0 || own.some((vertex) => vertices[3 * vertex + axis] < plane)) triangles.push(own);
  }
  if (axis < 0) return { corners, sources, triangles };
  const [across, up] = [(axis + 1) % 3, (axis + 2) % 3], index = [];
  index[axis] = level;
  for (index[across] = 0; index[across] < heart.shape[across]; index[across]++) {
    for (index[up] = 0; index[up] < heart.shape[up]; index[up]++) {
      const point = voxelPoints[(index[0] * heart.shape[1] + index[1]) * heart.shape[2] + index[2]] - 1;
      if (point < 0) continue;
      const first = corners.length;
      for (const [a, b] of [[-1, -1], [1, -1], [1, 1], [-1, 1]]) {
        const shift = (own) => (own === across ? a / 2 : own === up ? b / 2 : 0.1);
        corners.push(index.map((step, own) => low[own] + heart.spacing * (step + shift(own))));
        sources.push([point]);
      }
      triangles.push([first, first + 1, first + 2], [first, first + 2, first + 3]);
    }
  }
  return { corners, sources, triangles };
}

function meshOf(wall, triangles, more) {
  const [x, y, z] = [0, 1, 2].map((axis) => wall.corners.map((corner) => corner[axis]));
  const [i, j, k] = [0, 1, 2].map((corner) => triangles.map((triangle) => triangle[corner]));
  return { type: "mesh3d", x, y, z, i, j, k, lighting: { ambient: 0.8, diffuse: 0.4, specular: 0.02 }, ...more };
}

function labels() {
  const middle = (high[2] + low[2]) / 2, named = { Apex: [0, 0, low[2]], Base: [0, 0, high[2]] };
  if (heart.oriented) {
    Object.assign(named, { RV: [high[0], 0, middle], Lateral: [low[0], 0, middle] });
    Object.assign(named, { Anterior: [0, high[1], middle], Inferior: [0, low[1], middle] });
  }
  const [x, y, z] = [0, 1, 2].map((axis) => Object.values(named).map((place) => place[axis]));
  const text = Object.keys(named);
  // A label may lie over the dark heart or the white page.
  const textfont = { size: 15, color: "#f0647a" };
  return { type: "scatter3d", mode: "text", x, y, z, text, textposition: "middle center", textfont, hoverinfo: "skip" };
}

let wall = cutWall(-1, 0);

function draw() {
  const name = control("map").value, map = heart.maps[name], frame = name === "potential" ? +control("time").value : 0;
  const levels = map.levels.subarray(frame * heart.points, (frame + 1) * heart.points);
  const intensity = wall.sources.map((points) => {
    const known = Array.from(points, (point) => levels[point]).filter((level) => level !== NO_VALUE);
    return map.low + ((map.high - map.low) * known.reduce((sum, level) => sum + level, 0)) / (LEVELS * known.length || 1);
  });
  const silent = (triangle) => triangle.some((corner) => levels[wall.sources[corner][0]] === NO_VALUE);
  const colorscale = map.colours.map((colour, place) => [place / (map.colours.length - 1), colour]);
  const colorbar = { title: { text: map.label, side: "right" }, len: 0.75, thickness: 16 };
  const traces = [labels(), meshOf(wall, wall.triangles.filter((triangle) => !silent(triangle)), {
    intensity, colorscale, colorbar, cmin: map.low, cmax: map.high, hovertemplate: "%{intensity:.3g}<extra></extra>",
  })];
  const grey = wall.triangles.filter(silent);
  if (grey.length) traces.push(meshOf(wall, grey, { color: GREY, hoverinfo: "skip" }));
  const [x, y, z] = EYES[control("cut").value], span = Math.max(...high.map((end, axis) => end - low[axis]));
  const scene = { aspectmode: "cube", camera: { eye: { x: 0.68 * x, y: 0.68 * y, z: 0.68 * z } }, uirevision: control("cut").value };
  ["xaxis", "yaxis", "zaxis"].forEach((key, axis) => {
    const middle = (low[axis] + high[axis]) / 2;
    scene[key] = { visible: false, range: [middle - 0.55 * span, middle + 0.55 * span] };
  });
  control("clock").value = name === "potential" ? `${heart.times[frame]} ms` : "";
  control("depth").disabled = control("cut").value === "-1";
  const layout = { scene, showlegend: false, margin: { l: 0, r: 0, t: 0, b: 0 } };
  return Plotly.react("heart", traces, layout, PLOT_CONFIG);
}

for (const name of heart.order) control("map").add(new Option(heart.maps[name].label, name));
control("map").value = heart.first;
control("time").max = heart.times.length - 1;
control("map").oninput = draw;
control("time").oninput = () => {
  control("map").value = "potential";
  draw();
};
control("cut").oninput = control("depth").oninput = () => {
  wall = cutWall(+control("cut").value, control("depth").value / 100);
  draw();
};
draw();
