"use strict";
const NAMES = JSON.parse(document.getElementById("names").textContent);
const SOURCE_COLOURS = ["#0072b2", "#cc79a7", "#009e73", "#7b3294", "#56b4e9", "#8c510a", "#999933", "#444444"];
const SET_COLOURS = ["#0b5cad", "#b4478b"];
const INK = "#1d2530", GREY = "#9aa3ae";

const sourceColour = (place) => SOURCE_COLOURS[place % SOURCE_COLOURS.length];
const STYLE = getComputedStyle(document.documentElement);
const colourOf = (state) => STYLE.getPropertyValue(`--${state}`).trim();
// Plotly reads tags in its labels, and names and causes come from bags and parameter files.
const asText = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

// Strings among the children become text nodes, never markup.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function plot(element, traces, layout) {
  const buttons = [["zoom2d", "pan2d", "resetScale2d", "toImage"]];
  const font = { family: "system-ui, sans-serif", color: INK };
  return Plotly.newPlot(element, traces, { font, ...layout }, { responsive: true, displaylogo: false, modeBarButtons: buttons });
}

// A report of many drives has many charts, so each one's data is parsed and drawn only when it is about to be seen, or printed.
function drawWhenSeen(painters) {
  const waiting = new Set(document.querySelectorAll("[data-draw]"));
  const draw = (element) => {
    if (!waiting.delete(element)) return;
    painters[element.dataset.draw](element, JSON.parse(element.querySelector("script").textContent));
  };
  const watcher = new IntersectionObserver((entries) => {
    for (const entry of entries) if (entry.isIntersecting) draw(entry.target);
  }, { rootMargin: "800px" });
  waiting.forEach((element) => watcher.observe(element));
  addEventListener("beforeprint", () => {
    waiting.forEach(draw);
    document.querySelectorAll("details").forEach((details) => { details.open = true; });
  });
}
