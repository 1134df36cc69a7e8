// One drive: its timeline under one or two parameter sets, and the clicks that choose a moment.

function modeBars(side, row, paired) {
  const spans = side.changes.map(([time, state, causes], n) => ({ time, state, causes, end: side.changes[n + 1]?.[0] ?? side.duration }));
  // The gravest are drawn last and outlined, so that a short stop still shows on a long drive.
  return ["NOT_READY", "NOMINAL", "DEFENSIVE", "SAFE_STOP"].map((state) => {
    const own = spans.filter((span) => span.state === state), color = colourOf(state);
    return {
      type: "bar", orientation: "h", name: state, width: paired ? 0.85 : 1, hoverinfo: "text", meta: row, showlegend: !row, legendgroup: state,
      base: own.map((span) => span.time), x: own.map((span) => span.end - span.time), y: own.map(() => -row),
      hovertext: own.map((span) => [`${state} from ${span.time.toFixed(2)} s`, ...span.causes.map(asText)].join("<br>")),
      marker: { color, line: { color, width: state === "SAFE_STOP" ? 1 : 0 } },
    };
  });
}

function curvesOf(side, row, paired) {
  const curve = (name, y, yaxis, color) => ({
    type: "scatter", mode: "lines", name: asText(name) + (paired ? ` (${"AB"[row]})` : ""), meta: row,
    x: [...side.seconds, side.duration], y: [...y, y.at(-1)], yaxis,
    line: { color, width: 1.5, shape: "hv", dash: row ? "dot" : "solid" },
  });
  return [
    curve("risk", side.risk, "y2", paired ? SET_COLOURS[row] : "#5e35b1"),
    ...(row ? [] : [{ ...curve("speed", side.speed, "y3", INK), name: "speed" }]),
    curve("limit", side.limit, "y3", paired ? SET_COLOURS[row] : "#e4572e"),
    curve("clear distance", side.clear, "y5", paired ? SET_COLOURS[row] : "#b8860b"),
    // A source has one entry in the legend, which stands for both sets.
    ...side.trust.map(([name, trust], n) => ({ ...curve(name, trust, "y4", sourceColour(n)), name: asText(name), legendgroup: `source ${name}`, showlegend: !row })),
  ];
}

function drawTimeline(element, sides) {
  const paired = sides.length > 1;
  const axis = (text, domain, more) => ({ title: { text }, domain, fixedrange: true, zeroline: false, ...more });
  const share = { range: [-0.04, 1.04], tickvals: [0, 0.5, 1] };
  const traces = [modeBars, curvesOf].flatMap((part) => sides.flatMap((side, row) => part(side, row, paired)));
  plot(element, traces, {
    barmode: "overlay", margin: { l: 55, r: 10, t: 24, b: 40 }, legend: { tracegroupgap: 0 },
    xaxis: { title: { text: "seconds into the drive" }, anchor: "y4", range: [0, sides[0].duration], zeroline: false },
    yaxis: axis("mode", [paired ? 0.89 : 0.92, 1], {
      showgrid: false, range: [0.5 - sides.length, 0.5], showticklabels: paired, tickvals: [0, -1], ticktext: ["A", "B"],
    }),
    yaxis2: axis("risk", [0.69, 0.86], share),
    yaxis3: axis("m/s", [0.46, 0.64], { rangemode: "tozero" }),
    yaxis5: axis("clear, m", [0.22, 0.41], { rangemode: "tozero" }),
    yaxis4: axis("trust", [0, 0.17], share),
  });
}

function drawDrive(section, sides) {
  const chart = section.querySelector(".chart"), rows = [...section.querySelectorAll("tr[data-place]")];
  drawTimeline(chart, sides);
  if (!rows.length) return;
  const intervention = (row) => sides[row.dataset.side].interventions[row.dataset.place];

  function choose(row) {
    const [time, mode, causes] = intervention(row), { side, place } = row.dataset;
    section.querySelector("[aria-current]")?.removeAttribute("aria-current");
    row.setAttribute("aria-current", "true");
    const title = [sides.length > 1 ? `${"AB"[side]}: ` : "", html("span", { class: mode }, mode), ` at ${time.toFixed(2)} s`];
    section.querySelector(".moment").replaceChildren(html("h3", {}, ...title), ...describeMoment(sides[side].moments[place], mode, causes));
    Plotly.relayout(chart, { shapes: [{ type: "line", x0: time, x1: time, yref: "paper", y0: 0, y1: 1, line: { color: INK, width: 1, dash: "dash" } }] });
  }

  section.addEventListener("click", ({ target }) => {
    if (target.closest("tr[data-place]")) choose(target.closest("tr"));
  });
  section.addEventListener("keydown", (event) => {
    const row = event.target, next = { Enter: row, ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling }[event.key];
    if (!next?.dataset.place) return;
    event.preventDefault();
    next.focus();
    choose(next);
  });
  chart.on("plotly_click", ({ points: [point] }) => {
    const time = point.data.base?.[point.pointIndex] ?? point.x, away = (row) => Math.abs(intervention(row)[0] - time);
    const [row] = rows.filter((each) => Number(each.dataset.side) === point.data.meta).sort((a, b) => away(a) - away(b));
    if (!row) return;
    choose(row);
    row.closest(".scroll").scrollTop = row.offsetTop - 60;
  });
  choose(rows.find((row) => sides[row.dataset.side].moments[row.dataset.place]) ?? rows[0]);
}
