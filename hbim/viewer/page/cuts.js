// The storey filter and the section, as planes (a, b, c, d) that keep ax + by + cz + d <= 0.

import { camera, cornersOf, dot } from "./camera.js";
import { $, make } from "./dom.js";
import { lookAt } from "./pointer.js";
import { announce, bind, on, set, site, view } from "./state.js";

const normals = { level: [0, 0, 1] };
const sectionNormal = () => normals[view.section];

/** The least and the greatest distance of the site along a direction. */
function extent(direction) {
  const reaches = (site.landmarks ?? cornersOf(site.box)).map((point) => dot(point, direction));
  return [Math.min(...reaches), Math.max(...reaches)];
}

export function planes() {
  const storey = site.storeys[view.storey]?.planes ?? [];
  const normal = sectionNormal();
  if (!normal) return storey;
  const [low, high] = extent(normal);
  const at = low + (high - low) * view.cut;
  return [...storey, [...normal, -at].map((value) => (view.isFlipped ? -value : value))];
}

export function startCuts() {
  const [s, c] = [Math.sin, Math.cos].map((part) => part((site.bearing * Math.PI) / 180));
  const width = (direction) => extent(direction).reduce((low, high) => high - low);
  [normals.along, normals.across] = [
    [c, -s, 0],
    [s, c, 0],
  ].sort((a, b) => width(a) - width(b));
  const buildings = [...new Set(site.storeys.map((storey) => storey.building))];
  const groups = new Map(buildings.map((label) => [label, make("optgroup", { label })]));
  site.storeys.forEach((storey, value) => groups.get(storey.building).append(make("option", { value }, storey.name)));
  $("#storey").append(...groups.values());
  ["storey", "section", "cut"].forEach(bind);
  $("#flip").onclick = () => set({ isFlipped: !view.isFlipped });
  $("#cutting").hidden = !view.section;
  on("section", () => {
    $("#cutting").hidden = !view.section;
    // The side that faces the camera is the one to take away.
    view.isFlipped = Boolean(view.section) && dot(sectionNormal(), camera.axes[2]) > 0 && view.section !== "level";
  });
  on("cut", () => announce("move"));
  on("storey", () => {
    const box = site.storeys[view.storey]?.box;
    if (box) lookAt(cornersOf(box), { pitch: Math.min(camera.pitch, -0.8) });
  });
}
