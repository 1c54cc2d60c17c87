// The charts of the whole run.
const [blue, orange, green, grey, black] = ["#0072B2", "#D55E00", "#009E73", "#999999", "#1c2430"];
const byId = (id) => document.getElementById(id);
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

// Plotly reads tags in labels, so names are escaped.
const plain = (name) => name.replace(/[&<>]/g, (letter) => `&#${letter.charCodeAt(0)};`);
const brief = (name) => plain(name.length > 22 ? `${name.slice(0, 12)}…${name.slice(-9)}` : name);
const axis = (text, more) => ({ title: { text, standoff: 8 }, automargin: true, zeroline: false, exponentformat: "none", fixedrange: true, ...more });
const named = (text, names, more) => axis(text, { tickvals: [...names.keys()], ticktext: names.map(brief), showgrid: false, ...more });
const downwards = (text, names) => named(text, names, { range: [names.length - 0.5, -0.5], ticklabelstandoff: 4 });
const legend = { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal", itemclick: false, itemdoubleclick: false };

// With no `dragmode`, a finger on a chart scrolls the page. A chart of nothing is left out.
function draw(id, hasContent, traces, layout) {
  byId(id).closest("section")?.toggleAttribute("hidden", !hasContent);
  const usual = { height: 300, showlegend: false, legend, dragmode: false, margin: { l: 10, r: 14, t: 10, b: 10 } };
  const config = { responsive: true, displayModeBar: false, doubleClick: false, showTips: false };
  if (hasContent) Plotly.react(id, traces, { ...usual, ...layout }, config);
}

function drawBars(id, names, traces, xaxis) {
  const bar = { type: "bar", orientation: "h", y: [...names.keys()], hoverinfo: "x+name" };
  draw(id, names.length, traces.map((trace) => ({ ...bar, name: "", ...trace })), {
    height: 120 + 26 * names.length, barmode: "stack", showlegend: traces.length > 1, xaxis, yaxis: downwards("", names),
  });
}

function drawMap(chosen) {
  const placed = data.nodes.filter((node) => node.path.length);
  const paths = (nodes, color) => {
    const points = nodes.flatMap((node) => (node.path.length > 1 ? [...node.path, [null, null]] : []));
    const [x, y] = [0, 1].map((side) => points.map((point) => point[side]));
    return { x, y, mode: "lines", hoverinfo: "skip", showlegend: false, line: { color, width: 1.3 } };
  };
  const starts = (nodes, name, marker) => ({
    name, marker, mode: "markers", hoverinfo: "text", x: nodes.map((node) => node.path[0][0]), y: nodes.map((node) => node.path[0][1]),
    text: nodes.map((node) => `${plain(node.name)}: ${node.result}`), customdata: nodes.map((node) => data.nodes.indexOf(node)),
  });
  const results = [["met", green, "circle"], ["not judged", grey, "circle"], ["missed", orange, "x"]];
  const own = placed.filter((node) => node === chosen);
  draw("map", placed.length, [
    paths(placed, "#ccc"),
    paths(own, blue),
    { name: "edge", x: [data.edge[0]], y: [data.edge[1]], mode: "markers", hoverinfo: "name", marker: { color: black, symbol: "triangle-up", size: 12 } },
    ...results.map(([result, color, symbol]) => starts(placed.filter((node) => node.result === result), result, { color, symbol, size: 8 })),
    starts(own, brief(chosen.name), { color: blue, symbol: "circle-open", size: 17, line: { width: 2 } }),
  ], { height: 360, showlegend: true, xaxis: axis("x (m)"), yaxis: axis("y (m)", { scaleanchor: "x" }) });
}

// The curve rises from zero, so that equal latencies are a step and not a lone point.
const { ms, percent } = data.latency;
const spread = ms.at(-1) > 100 * ms[0];
draw("latency", ms.length, [{
  x: [spread ? ms[0] / 1.2 : 0, ...ms, 1.2 * ms.at(-1)], y: [0, ...percent, 100], mode: "lines", line: { color: blue, shape: "hv" },
}], { height: 360, xaxis: axis("Latency (ms)", spread ? { type: "log", dtick: 1 } : {}), yaxis: axis("Delivered frames within it (%)", { range: [-2, 102] }) });

drawBars("energy", data.energy.map(([name]) => name), [["compute", blue], ["radio", orange], ["idle", grey]].map(([name, color]) => (
  { name, x: data.energy.map(([, parts]) => 1e3 * parts[name]), marker: { color } }
)), axis("mJ"));

drawBars("outcomes", data.outcomes.map(([name]) => name), [{
  x: data.outcomes.map(([, count]) => count), texttemplate: "%{x:,}", textangle: 0,
  marker: { color: data.outcomes.map(([name]) => ({ delivered: green, silent: "#ccc" })[name] ?? black) },
}], axis("Frames"));

drawBars("recall", data.recall.map(([name]) => name), [
  { x: data.recall.map(([, share]) => share), texttemplate: "%{x:.0f}%", textangle: 0, marker: { color: blue } },
], axis("Frames of the class that were right (%)", { range: [0, 100] }));

const { classes, counts } = data.confusion;
draw("confusion", classes.length, [{
  type: "heatmap", z: counts.map((row) => row.map((count) => count / (sum(row) || 1))), zmin: 0, zmax: 1, showscale: false,
  colorscale: [[0, "#fff"], [0.1, "#c6e0f0"], [1, blue]], text: counts.map((row) => row.map((count) => count || "")), texttemplate: "%{text}",
  hovertext: counts.map((row, label) => row.map((count, answer) => `${plain(classes[label])} taken for ${plain(classes[answer])}: ${count}`)),
  hoverinfo: "text",
}], { height: 160 + 26 * classes.length, xaxis: named("Prediction", classes, { tickangle: -90 }), yaxis: downwards("Label", classes) });
