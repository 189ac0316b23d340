// One measure by one column of the sheet, with a point for each patient.
const MOST_NUMERIC_GROUPS = 5;
// Plotly reads tags in its labels.
const literal = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const [measure, by] = ["measure", "by"].map((id) => document.getElementById(id));

function draw() {
  const counted = patients.filter((patient) => measure.value in patient.measures);
  const cells = counted.map((patient) => (by.value ? patient.columns[by.value] : patient.status));
  const numbers = cells.map((cell) => (cell === "" ? null : Number(cell.replace(",", "."))));
  const continuous = !numbers.some(Number.isNaN) && new Set(numbers).size > MOST_NUMERIC_GROUPS;
  const shape = continuous ? { type: "scatter", mode: "markers" } : { type: "box", boxpoints: "all", pointpos: 0, hoveron: "points" };
  const x = continuous ? numbers : cells.map((cell) => literal(cell) || "(empty)");
  const y = counted.map((patient) => patient.measures[measure.value]), text = counted.map((patient) => literal(patient.name));
  const title = (select) => ({ text: literal(select.selectedOptions[0].text) });
  const xaxis = { title: title(by), type: continuous ? "linear" : "category" };
  const layout = { xaxis, yaxis: { title: title(measure) }, margin: { t: 20 } };
  document.getElementById("counted").textContent = `${counted.length} of ${patients.length} patients have this measure.`;
  Plotly.react("distribution", [{ ...shape, x, y, text, marker: { color: "#31688e" } }], layout, PLOT_CONFIG);
}

await plotlyLoaded;
measure.oninput = by.oninput = draw;
draw();
