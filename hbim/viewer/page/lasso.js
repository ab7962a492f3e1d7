// An outline on the screen as the server needs it: a grid that says how deep to select. See lasso.py.

import { along, camera } from "./camera.js";
import { spacingOfScan } from "./cloud.js";
import { planes } from "./cuts.js";
import { $, make } from "./dom.js";
import { readRow } from "./renderer.js";

const MOST_CELLS = 400,
  FAR_M = 1e7;

/** The least or greatest of the values within two cells. */
function filtered(values, columns, extreme) {
  const pass = (from, step, length) =>
    from.map((value, cell) => {
      const at = Math.floor(cell / step) % length;
      for (let n = Math.max(-2, -at); n <= Math.min(2, length - 1 - at); n++)
        value = extreme(value, from[cell + n * step]);
      return value;
    });
  return pass(pass(values, 1, columns), columns, values.length / columns);
}

/** The depth of what is seen in each cell, with the pinholes between points closed. */
function frontDepths([left, top], columns, rows, cell) {
  const depths = new Float32Array(columns * rows);
  for (let row = 0; row < rows; row++) {
    const hits = readRow([left + cell / 2, top + (row + 0.5) * cell], columns, cell);
    depths.set(
      hits.map(([point, solid]) => Math.min(point?.depth ?? FAR_M, solid?.depth ?? FAR_M)),
      row * columns,
    );
  }
  return filtered(filtered(depths, columns, Math.min), columns, Math.max);
}

export async function lassoOf(outline, isThrough) {
  const { clientWidth, clientHeight } = $("canvas");
  const [left, top] = [0, 1].map((n) => Math.max(Math.min(...outline.map((place) => place[n])), 0));
  const sizes = [clientWidth, clientHeight].map(
    (side, n) => Math.min(Math.max(...outline.map((place) => place[n])), side) - [left, top][n],
  );
  const cell = Math.max(Math.max(...sizes) / MOST_CELLS, 1);
  const [columns, rows] = sizes.map((size) => Math.max(Math.ceil(size / cell), 1));
  const pen = make("canvas", { width: columns, height: rows }).getContext("2d", { willReadFrequently: true });
  for (const [x, y] of outline) pen.lineTo((x - left) / cell, (y - top) / cell);
  pen.fill();
  const inside = pen.getImageData(0, 0, columns, rows).data,
    focal = camera.focal;
  const front = isThrough
    ? new Float32Array(columns * rows).fill(FAR_M)
    : frontDepths([left, top], columns, rows, cell);
  // A surface seen aslant goes back some way within one dot.
  const reach = front.map(
    (depth, n) =>
      (inside[4 * n + 3] > 127) * (depth + 0.06 + 2 * Math.max(spacingOfScan(), ((cell + 1) * depth) / focal)),
  );
  const [across, down, depth] = camera.rows;
  const matrix = [
    ...[along(across, depth, -left), along(down, depth, -top)].map((row) => row.map((value) => value / cell)),
    depth,
  ];
  const reader = new FileReader();
  await new Promise((done) => Object.assign(reader, { onload: done }).readAsDataURL(new Blob([reach])));
  return { matrix, columns, planes: planes(), reach: reader.result.split(",")[1] };
}
