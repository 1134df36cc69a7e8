// Each slider redraws the winners of mean + z * loadings, for its own factor.
const model = JSON.parse(document.getElementById("model").textContent);
const floats = (text) => new Float32Array(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
const cells = model.width * model.height;
const mean = floats(model.mean);

function winners(loadings, z) {
  const best = new Float64Array(cells).fill(-Infinity);
  const classes = new Uint16Array(cells);
  for (let at = 0; at < mean.length; at++) {
    const logit = mean[at] + z * loadings[at];
    if (logit > best[at % cells]) {
      best[at % cells] = logit;
      classes[at % cells] = Math.floor(at / cells);
    }
  }
  return classes;
}

const usual = winners(mean, 0);

// What has changed class is drawn solid, and the rest lets the image through.
function paint(canvas, classes) {
  const picture = new ImageData(model.width, model.height);
  classes.forEach((winner, cell) => picture.data.set([...model.colours[winner], winner === usual[cell] ? 130 : 255], 4 * cell));
  canvas.getContext("2d").putImageData(picture, 0, 0);
}

paint(document.querySelector("#mean canvas"), usual);
document.querySelectorAll(".factor").forEach((card, factor) => {
  const loadings = floats(model.loadings[factor]);
  const slider = card.querySelector("input");
  const move = () => {
    const classes = winners(loadings, slider.valueAsNumber);
    const changed = classes.filter((winner, cell) => winner !== usual[cell]).length;
    paint(card.querySelector("canvas"), classes);
    card.querySelector("output").textContent = `${slider.valueAsNumber.toFixed(1)} σ: ${(100 * changed / cells).toFixed(1)} % changed`;
  };
  slider.addEventListener("input", move);
  move();
});
