// The chosen node, from bin `from` up to bin `to`. Its timeline and galleries follow both.
const LEAST_BINS = 8, MOST_BURSTS = 200, MOST_WRONG = 12, MOST_LOST = 6;
const OUTCOMES = [["right", "#8fd3bd"], ["wrong", orange], ["lost", black]];
const chooser = byId("node");
const view = { node: data.nodes[0], from: 0, to: data.bins };
const BIN = data.bin_s / data.unit_s; // the axis is in seconds, hours or days
const time = (bins, digits = 5) => (bins * BIN).toLocaleString("en", { maximumSignificantDigits: digits });

// The places in the node's series of the bins in view, pooled into columns a few pixels wide.
function pool({ node, from, to }) {
  // Columns just narrower than the time between frames would leave gaps where no frame is missing.
  const fine = Math.ceil((to - from) / (byId("timeline").clientWidth / 4)), gap = Math.ceil(data.bins / node.bin.length);
  const width = gap > fine && gap < 1.5 * fine ? gap : fine;
  const columns = new Map();
  node.bin.forEach((bin, place) => {
    const start = bin - ((bin - from) % width);
    if (bin >= from && bin < to) (columns.get(start) ?? columns.set(start, []).get(start)).push(place);
  });
  const x = [...columns.keys()].map((start) => ((start + Math.min(start + width, to)) / 2) * BIN);
  return { x, width, columns: [...columns.values()] };
}

// Each burst of interference in view, as [from, to] on the axis, and a few more than can be drawn.
function burstsIn(from_s, to_s) {
  return data.bursts.flatMap(({ start_s, duration_s, period_s }) => {
    const period = period_s ?? 1e30, spans = [];
    let at = start_s + period * Math.max(0, Math.floor((from_s - start_s) / period));
    for (; at < to_s && spans.length <= MOST_BURSTS; at += period) if (at + duration_s > from_s) spans.push([at / data.unit_s, (at + duration_s) / data.unit_s]);
    return spans;
  });
}

function drawTimeline() {
  const { node, from, to } = view, { x, width, columns } = pool(view), range = [from * BIN, to * BIN];
  const total = (series) => columns.map((places) => sum(places.map((place) => series[place])));
  const ratio = (parts, wholes) => parts.map((part, place) => (wholes[place] ? part / wholes[place] : null));
  const mean = (name) => ratio(total(node.sums[name]), total(node.counts[name]));
  const extreme = (series, pick) => columns.map((places) => {
    const known = places.map((place) => series[place]).filter((value) => value !== null);
    return known.length ? pick(...known) : null;
  });
  const soFar = (series) => {
    let running = 0;
    const totals = series.map((value) => (running += value));
    return columns.map((places) => totals[places.at(-1)]);
  };
  const line = (name, y, color, yaxis, more) => ({
    name, x, y, yaxis, mode: x.length < 60 || y.includes(null) ? "lines+markers" : "lines", line: { color, width: 1.3 }, marker: { size: 3 }, yhoverformat: ",.1f", ...more,
  });
  const bars = (name, base, y, color, yaxis, hovertext) => (
    { type: "bar", name, x, base, y, yaxis, hovertext, hoverinfo: "text", width: width * BIN, marker: { color } });

  const [sinr, snr, least, most] = [mean("sinr_db"), mean("snr_db"), extreme(node.least, Math.min), extreme(node.most, Math.max)];
  const interfered = sinr.some((db, place) => db !== null && snr[place] - db > 0.1);
  const counts = OUTCOMES.map(([name]) => total(node.counts[name]));
  const shares = counts.map((own) => ratio(own, x.map((_, place) => sum(counts.map((other) => other[place])))));
  const [measure, words, factor] = node.in_db ? ["psnr_db", "PSNR so far (dB)", 1] : ["correct", "Accuracy so far (%)", 100];
  const score = ratio(soFar(node.sums[measure]).map((part) => factor * part), soFar(node.counts[measure]));
  const settled = [node.target, ...score.slice(from ? 0 : score.length / 10)].filter((value) => value !== null);
  const [symbols, bursts] = [mean("symbols"), burstsIn(from * data.bin_s, to * data.bin_s)];
  const shaded = bursts.length > MOST_BURSTS ? [] : bursts;
  const decibels = [...least, ...most, ...(interfered ? snr : [])].filter((db) => db !== null);
  const rule = { type: "line", line: { color: grey, dash: "dash", width: 1.3 } };
  const death = node.flat_s / data.unit_s, flat = node.flat_s !== null && death >= range[0] && death <= range[1];

  draw("timeline", true, [
    bars("least to most", least, most.map((db, place) => (db === null ? null : db - least[place])), "#a9cfe8", "y",
      least.map((db, place) => (db === null ? "" : `${db} to ${most[place]} dB`))),
    ...(interfered ? [line("SNR", snr, grey, "y")] : []),
    line("SINR", sinr, blue, "y"),
    ...OUTCOMES.map(([outcome, color], kind) => {
      const name = node.in_db && !kind ? "arrived" : outcome, below = x.map((_, place) => sum(shares.slice(kind + 1).map((share) => share[place])));
      return bars(name, below, shares[kind].map((share) => share || null), color, "y2", counts[kind].map((count) => `${count} ${name}`));
    }),
    line("all uses", mean("channel_uses"), "#7a4fa3", "y3"),
    line("payload", symbols, "#E69F00", "y3", { text: symbols.map((count) => (count && node.cr_a_symbol ? `CR ${(count * node.cr_a_symbol).toFixed(3)}` : "")) }),
    line(words, score, green, "y4", { showlegend: false }),
  ], {
    height: 620, showlegend: true, barmode: "overlay", hovermode: "x unified", hoversubplots: "axis",
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    xaxis: axis(`Time (${data.unit})`, { anchor: "y4", range, fixedrange: false }),
    yaxis: axis("SINR (dB)", { domain: [0.66, 1], range: decibels.length ? [Math.min(...decibels) - 2, Math.max(...decibels) + 2] : [-1, 1] }),
    yaxis2: axis("Frames", { domain: [0.53, 0.63], range: [0, 1], showticklabels: false, showgrid: false }),
    yaxis3: axis("Channel uses", { domain: [0.27, 0.5], rangemode: "tozero" }),
    yaxis4: axis(words, { domain: [0, 0.23], range: [Math.min(100, ...settled) - 2, Math.max(0, ...settled) + 2] }),
    shapes: [
      ...shaded.map(([x0, x1], place) => ({
        type: "rect", x0, x1, yref: "paper", y0: 0, y1: 1, layer: "below", fillcolor: "#fbeee0", line: { width: 0 }, name: "interference", showlegend: !place,
      })),
      ...(node.target === null ? [] : [{ ...rule, name: "target", showlegend: true, xref: "paper", x0: 0, x1: 1, yref: "y4", y0: node.target, y1: node.target }]),
      ...(flat ? [{ ...rule, line: { color: orange }, name: "battery flat", showlegend: true, x0: death, x1: death, yref: "paper", y0: 0, y1: 1 }] : []),
    ],
  });
  const [right, wrong, lost] = counts.map((own) => sum(own).toLocaleString("en"));
  byId("view").textContent = `From ${time(from)} to ${time(to)} ${data.unit}: ${right} ${node.in_db ? "arrived" : "right"}, ${wrong} wrong and ${lost} lost. `
    + `Each column pools ${time(width, 2)} ${data.unit}.${bursts.length > shaded.length ? " Zoom in to see the bursts of interference." : ""}`;
  return sum(counts[1]) + sum(counts[2]);
}

function drawGallery(id, frames) {
  byId(id).replaceChildren(...frames.map((frame) => {
    const [figure, caption, fate] = ["figure", "figcaption", "b"].map((tag) => document.createElement(tag));
    for (const alt of ["seen", "arrived"]) if (frame[alt]) figure.append(Object.assign(new Image(), { src: frame[alt], alt, title: alt }));
    fate.textContent = frame.caption[0];
    caption.append(fate, frame.caption.slice(1).filter(Boolean).join("\n"));
    figure.append(caption);
    return figure;
  }));
  return frames.length;
}

// The address holds the view, so that Back, Reload and a link all return to it.
function show(place, from, to) {
  const node = data.nodes[place] ?? data.nodes[0];
  const span = Math.min(data.bins, Math.max(LEAST_BINS, Math.round(to - from) || data.bins));
  view.from = Math.max(0, Math.min(data.bins - span, Math.round((from + to - span) / 2) || 0));
  view.to = view.from + span;
  if (node !== view.node || !byId("map").data) drawMap(node);
  view.node = node;
  chooser.selectedIndex = data.nodes.indexOf(node);
  history.replaceState(null, "", `#${chooser.selectedIndex},${view.from},${view.to}`);
  document.querySelector("tr.chosen")?.classList.remove("chosen");
  byId("nodes").querySelector("tbody").rows[chooser.selectedIndex].classList.add("chosen");
  byId("facts").textContent = node.facts.join(" ");
  const failures = drawTimeline();
  const frames = node.gallery.filter(({ bin }) => bin >= view.from && bin < view.to);
  const [wrong, lost] = [1, 2].map((kind) => frames.filter(({ outcome }) => outcome === kind));
  const shown = drawGallery("mistakes", [...wrong.slice(0, MOST_WRONG), ...lost.slice(0, MOST_LOST)]);
  const count = failures.toLocaleString("en"), thinned = wrong.length + lost.length < failures;
  byId("sample").textContent = !failures ? "There are none."
    : !shown ? `The page keeps a sample of the run's, and none of these ${count}. Zoom out, or see frames.csv.`
    : thinned ? `${shown} of ${count}, from a sample that keeps the lowest SINR in each stretch of time. frames.csv has them all.`
    : `${shown} of ${count}, from the lowest SINR up.${shown < failures ? " frames.csv has them all." : ""}`;
  byId("arrivals").parentElement.hidden = !drawGallery("arrivals", frames.filter(({ arrived }) => arrived).slice(0, MOST_WRONG));
}

const zoom = (from, to) => show(chooser.selectedIndex, from, to);
const choose = (place) => show(place, view.from, view.to);

function press(key) {
  const { node, from, to } = view, quarter = (to - from) / 4;
  const fade = node.bin[node.least.indexOf(Math.min(...node.least.filter((db) => db !== null)))];
  const reach = (10 * data.bins) / node.bin.length; // about ten frames
  const wanted = {
    "+": [from + quarter, to - quarter], "-": [from - 2 * quarter, to + 2 * quarter], 0: [0, data.bins],
    ArrowLeft: [from - quarter, to - quarter], ArrowRight: [from + quarter, to + quarter], f: [fade - reach, fade + reach],
  }[{ "=": "+", F: "f" }[key] ?? key];
  if (wanted) zoom(...wanted);
  return wanted;
}

function visit(place) {
  choose(place);
  byId("timeline").focus({ preventScroll: true });
  byId("chosen").scrollIntoView();
}

for (const node of data.nodes) chooser.add(new Option(`${node.name} (${node.result})`));
const restore = () => show(...location.hash.slice(1).split(",").map(Number));
restore();
addEventListener("hashchange", restore);
chooser.onchange = () => choose(chooser.selectedIndex);
document.onclick = ({ target }) => {
  const { key, node } = (target.closest("#nodes tr")?.querySelector("button") ?? target).dataset;
  if (key) press(key);
  if (node) visit(Number(node));
};
// A drag or a click on the map focuses nothing, so keys work anywhere that has no use for them itself.
document.onkeydown = (event) => {
  if (event.target === chooser || (event.key.startsWith("Arrow") && event.target.closest(".scroll"))) return;
  if (!event.ctrlKey && !event.metaKey && !event.altKey && press(event.key)) event.preventDefault();
};
byId("timeline").on("plotly_relayout", (change) => {
  if ("xaxis.range[0]" in change || "xaxis.range[1]" in change) zoom(...byId("timeline").layout.xaxis.range.map((end) => end / BIN));
});
byId("map").on?.("plotly_click", ({ points: [{ customdata }] }) => customdata === undefined || visit(customdata));
