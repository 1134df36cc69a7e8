// The curves against labels, and the tuning's trade-off.

const DIAGRAMS = [
  { key: "reliability", title: "Reliability", x: "stated probability", y: "share that is real", figure: "calibration error", diagonal: true },
  { key: "roc", title: "ROC", x: "share of ghosts kept", y: "share of real objects kept", figure: "area", diagonal: true },
  { key: "precision", title: "Precision and recall", x: "recall", y: "precision", figure: "average precision" },
];

function drawCurves(element, sets) {
  element.querySelectorAll(".plot").forEach((target, n) => {
    const diagram = DIAGRAMS[n], axis = (text) => ({ title: { text }, range: [-0.03, 1.03], zeroline: false });
    const traces = sets.flatMap((set, place) => {
      const curve = set?.[diagram.key];
      return curve ? [{
        x: curve.x, y: curve.y, mode: curve.counts ? "lines+markers" : "lines", text: curve.counts?.map((count) => `${count} objects`),
        name: `${sets.length > 1 ? `${"AB"[place]}: ` : ""}${diagram.figure} ${curve.figure.toFixed(3)}`, hoverinfo: "x+y+text",
        line: { color: SET_COLOURS[place], width: 2, dash: place ? "dot" : "solid", shape: diagram.key === "precision" ? "vh" : "linear" },
        marker: { size: curve.counts?.map((count) => 4 + 3 * Math.log10(count)) },
      }] : [];
    });
    plot(target, traces, {
      title: { text: diagram.title, font: { size: 14 } }, margin: { l: 50, r: 10, t: 40, b: 45 }, xaxis: axis(diagram.x), yaxis: axis(diagram.y),
      showlegend: true, legend: { x: 1, xanchor: "right", y: 0.02, yanchor: "bottom", bgcolor: "#fffc" },
      shapes: diagram.diagonal ? [{ type: "line", x0: 0, y0: 0, x1: 1, y1: 1, layer: "below", line: { color: GREY, width: 1, dash: "dot" } }] : [],
      annotations: traces.length ? [] : [{ x: 0.5, y: 0.6, showarrow: false, text: "needs both real objects and ghosts" }],
    });
  });
}

function drawTradeoff(element, tuning) {
  const trace = (name, points, more) => ({ name, x: points.map(([x]) => x), y: points.map(([, y]) => y), mode: "markers", ...more });
  const mark = (name, { availability, unwarned }, color, symbol) => trace(name, [[availability, unwarned]], { marker: { color, symbol, size: 13 } });
  const asked = tuning.min_availability;
  plot(element.querySelector(".plot"), [
    trace("trials", tuning.trials, { marker: { color: GREY, size: 5, opacity: 0.6 } }),
    trace("best found", tuning.curve, { mode: "lines", line: { color: SET_COLOURS[0], shape: "vh" } }),
    mark("before", tuning.before, INK, "circle-open"),
    mark("tuned", tuning.after, colourOf("NOMINAL"), "diamond"),
  ], {
    margin: { l: 55, r: 10, t: 30, b: 45 }, legend: { orientation: "h", y: 1.1 },
    xaxis: { title: { text: "availability" }, tickformat: ".1~%" }, yaxis: { title: { text: "unwarned errors" }, rangemode: "tozero" },
    shapes: [{ type: "line", x0: asked, x1: asked, yref: "paper", y0: 0, y1: 1, line: { color: INK, width: 1, dash: "dash" } }],
    annotations: [{ x: asked, yref: "paper", y: 1, xanchor: "right", showarrow: false, text: "asked for " }],
  });
}
