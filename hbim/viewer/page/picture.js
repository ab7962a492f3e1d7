// When to draw. While the camera moves, a frame holds only as many points as this computer draws in time.

import { clamp } from "./camera.js";
import { gather } from "./cloud.js";
import { planes } from "./cuts.js";
import { $ } from "./dom.js";
import { draw } from "./renderer.js";
import { announce, on, view } from "./state.js";

const FRAME_MS = 30,
  REST_MS = 180,
  FEWEST_POINTS = 80000;

const canvas = $("canvas");
let isStale = true,
  isDrawing = false,
  hasArrivals = false,
  hasShownPoints = false;
let movedAt = -Infinity,
  drawnAt = 0,
  frameMs = 0,
  movingPoints = 150000;

export function startDrawing() {
  on("move", () => (movedAt = performance.now()));
  on("move redraw", () => {
    isStale = true;
    wake();
  });
  on("arrival", () => {
    hasArrivals = true;
    gather(planes(), 0); // Keeps the fetches going while a frame is drawn.
    wake();
  });
  new ResizeObserver(() => announce("move")).observe(canvas);
  canvas.addEventListener("webglcontextlost", (event) => event.preventDefault());
  canvas.addEventListener("webglcontextrestored", () => announce("reload"));
  wake();
}

async function wake() {
  canvas.ariaBusy = "true";
  if (isDrawing) return;
  isDrawing = true;
  let isLoading = true;
  try {
    while (isStale || hasArrivals) {
      await new Promise(requestAnimationFrame);
      const start = performance.now(),
        isMoving = start - movedAt < REST_MS;
      if (isMoving && drawnAt > movedAt) continue;
      const points = gather(planes(), isMoving || !hasShownPoints ? movingPoints : Infinity);
      if (!hasShownPoints && !points.count && points.isComing) continue;
      // Drawing at every arrival would leave a slow computer no time to load.
      if (!isStale && points.isLoading && start - drawnAt < 5 * frameMs) continue;
      [isStale, hasArrivals, isLoading, drawnAt] = [points.isCutShort, false, points.isLoading, start];
      announce("frame");
      await draw(points, planes());
      frameMs = performance.now() - start;
      if (isMoving && points.count) {
        const inTime = points.count * clamp(FRAME_MS / frameMs, 0.2, 1.3);
        if (frameMs > FRAME_MS || points.isCutShort) movingPoints = clamp(inTime, FEWEST_POINTS, view.budget);
      }
      if (points.count && !hasShownPoints) performance.mark("first picture");
      hasShownPoints ||= points.count > 0;
      performance.clearMeasures("frame");
      performance.measure("frame", { start });
      canvas.dataset.points = points.count;
    }
  } finally {
    isDrawing = false;
    canvas.ariaBusy = String(isLoading);
  }
}
