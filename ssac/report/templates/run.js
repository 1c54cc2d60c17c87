const [blue, orange, green, grey] = ["#0072B2", "#D55E00", "#009E73", "#999999"];

// Plotly reads tags in labels, so names are escaped.
const plain = (name) => name.replace(/[&<>]/g, (letter) => `&#${letter.charCodeAt(0)};`);
const axis = (text, more) => ({ title: { text }, automargin: true, zeroline: false, ...more });

function draw(id, traces, layout) {
  const margin = { l: 10, r: 10, t: 10, b: 10 };
  const config = { responsive: true, displayModeBar: false };
  Plotly.react(id, traces, { height: 300, showlegend: false, margin, ...layout }, config);
}

function drawTimeline(node) {
  const line = (y, name, color, yaxis, shape) => (
    { x: node.time_s, y, name, yaxis, mode: y.length > 1 ? "lines" : "markers", line: { color, shape, width: 1.3 } });
  const target = line(node.time_s.map(() => node.target), "target", grey, "y3");
  target.line.dash = "dash";
  const [score, words, unit] = node.in_db ? [node.psnr_db, "PSNR", "dB"] : [node.correct, "Accuracy", "%"];
  const settled = score.slice(Math.floor(score.length / 10));
  const [low, high] = [Math.min(node.target, ...settled), Math.max(node.target, ...settled)];
  draw("timeline", [
    line(node.snr_db, "SNR", blue, "y"),
    { ...line(node.cr, "CR", orange, "y2", "hvh"), text: node.symbols.map((n) => `${n} symbols`) },
    line(score, `${words} so far`, green, "y3"),
    target,
  ], {
    height: 500,
    hovermode: "x unified",
    hoversubplots: "axis",
    xaxis: axis("Time (s)", { anchor: "y3" }),
    yaxis: axis("SNR (dB)", { domain: [0.69, 1] }),
    yaxis2: axis("CR", { domain: [0.345, 0.655], rangemode: "tozero" }),
    yaxis3: axis(`${words} so far (${unit})`, { domain: [0, 0.31], range: node.in_db ? [low - 1, high + 1] : [low - 5, 101] }),
  });
}

function drawMap(chosen) {
  const placed = data.nodes.filter((node) => node.x_m.some((x) => x !== null));
  if (!placed.length) {
    document.getElementById("map").textContent = "No node has a position.";
    return;
  }
  const paths = (nodes, color) => [
    {
      x: nodes.flatMap((node) => [...node.x_m, null]),
      y: nodes.flatMap((node) => [...node.y_m, null]),
      mode: "lines", hoverinfo: "skip", line: { color, width: 1.3 },
    },
    {
      x: nodes.map((node) => node.x_m[0]),
      y: nodes.map((node) => node.y_m[0]),
      text: nodes.map((node) => plain(node.name)),
      mode: nodes.length > 8 ? "markers" : "markers+text",
      textposition: "top center", hoverinfo: "text", marker: { color, size: 6 },
    },
  ];
  const edge = {
    x: [data.edge[0]], y: [data.edge[1]], text: ["edge"], mode: "markers+text", hoverinfo: "text",
    textposition: "bottom center", marker: { color: "black", symbol: "triangle-up", size: 11 },
  };
  const [own, others] = [true, false].map((wanted) => placed.filter((node) => (node === chosen) === wanted));
  draw("map", [...paths(others, grey), ...paths(own, orange), edge],
    { xaxis: axis("x (m)"), yaxis: axis("y (m)", { scaleanchor: "x" }) });
}

const chooser = document.getElementById("node");
for (const node of data.nodes) chooser.add(new Option(node.name));
chooser.onchange = () => {
  drawTimeline(data.nodes[chooser.selectedIndex]);
  drawMap(data.nodes[chooser.selectedIndex]);
};
chooser.onchange();

draw("latency", [{ x: data.latency.ms, y: data.latency.percent, mode: "lines", line: { color: blue, shape: "hv" } }], {
  xaxis: axis("Latency (ms)", { type: data.latency.ms.at(-1) > 20 * data.latency.ms[0] ? "log" : "linear" }),
  yaxis: axis("Delivered frames within it (%)", { range: [0, 102] }),
});

const categories = axis("", { type: "category", autorange: "reversed" });
draw("energy", Object.entries(data.energy.parts).map(([name, x], place) => (
  { type: "bar", orientation: "h", name, x, y: data.energy.names.map(plain), marker: { color: [blue, grey, orange][place] } }
)), {
  barmode: "stack", showlegend: true, legend: { orientation: "h", y: 1.14, traceorder: "normal" },
  xaxis: axis("mJ"), yaxis: { ...categories },
});

draw("outcomes", [{
  type: "bar", orientation: "h", x: data.outcomes.map((o) => o[1]), y: data.outcomes.map((o) => o[0]),
  texttemplate: "%{x:,}", marker: { color: data.outcomes.map((_, place) => (place ? orange : green)) },
}], { height: 90 + 36 * data.outcomes.length, xaxis: axis("Frames"), yaxis: { ...categories } });

const classes = data.confusion.classes.map(plain);
const shares = data.confusion.counts.map((row) => {
  const total = row.reduce((a, b) => a + b, 0);
  return row.map((count) => (total ? count / total : 0));
});
draw("confusion", [{
  type: "heatmap", x: classes, y: classes, z: shares, text: data.confusion.counts, showscale: false,
  zmin: 0, zmax: 1, colorscale: [[0, "#fff"], [0.1, "#c6e0f0"], [1, blue]],
  texttemplate: classes.length <= 20 ? "%{text}" : "",
  hovertemplate: "%{y} taken for %{x}: %{text}<extra></extra>",
}], {
  height: 480,
  xaxis: axis("Prediction", { type: "category" }),
  yaxis: axis("Label", { type: "category", autorange: "reversed" }),
});
