// The distance between two clicks, each on a scanned point or on the model's surface.

import { camera, middleOf, minus } from "./camera.js";
import { $ } from "./dom.js";
import { pin } from "./inspect.js";
import { showHint, tools, TURNING } from "./pointer.js";
import { on } from "./state.js";

let ends = [];

function sketch() {
  const places = [0, 1].map((n) => ends[n] && camera.project(ends[n]));
  document.querySelectorAll("#sketch circle").forEach((circle, n) => {
    const [x, y] = places[n] ?? [-99, -99];
    [circle.cx.baseVal.value, circle.cy.baseVal.value] = [x, y];
    [$("#ruler")[`x${n + 1}`].baseVal.value, $("#ruler")[`y${n + 1}`].baseVal.value] = places.every(Boolean)
      ? [x, y]
      : [0, 0];
  });
  pin($("#length"), ends[1] && middleOf(ends));
}

function measure(points) {
  ends = points;
  if (ends[1]) {
    const [dx, dy, dz] = minus(...ends);
    const [whole, plan, height] = [Math.hypot(dx, dy, dz), Math.hypot(dx, dy), Math.abs(dz)].map((length) =>
      length.toFixed(3),
    );
    $("#length").textContent = `${whole} m\nplan ${plan} · height ${height}`;
  }
  sketch();
  showHint();
}

tools.measure = {
  hint: () => `Click the ${ends.length === 1 ? "second" : "first"} point · ${TURNING}`,
  click: (hit) => hit && measure(ends.length === 1 ? [ends[0], hit.position] : [hit.position]),
  leave: () => measure([]),
};

on("frame", sketch);
