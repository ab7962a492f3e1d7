// Cards about what was clicked, and the scenic spots.

import { camera } from "./camera.js";
import { $, make } from "./dom.js";
import { tools, TURNING } from "./pointer.js";
import { ask, marks, on, set, site, view } from "./state.js";

let latest = null;

const table = (rows) =>
  make("dl", {}, ...rows.flatMap(([name, value]) => [make("dt", {}, name), make("dd", {}, value)]));

function show(articles, picked) {
  $("#cards").hidden = !articles.length;
  $("#cards div").replaceChildren(...articles);
  $("#cards").scrollTop = 0;
  set({ picked }, marks);
}

function close() {
  latest = null;
  show([], []);
}

export async function inspect(hit) {
  if (!hit) return close();
  const { position, element, kind } = (latest = hit);
  const cards = await ask("cards", { position, element, kind, taxonomy: view.taxonomy });
  if (latest !== hit) return;
  show(
    cards.map(({ title, groups }) =>
      make(
        "article",
        {},
        make("h2", {}, title),
        ...groups.flatMap(([heading, rows]) => [make("h3", {}, heading), table(rows)]),
      ),
    ),
    cards[0].elements,
  );
}

function tellOf(spot) {
  set({ tool: "inspect" });
  latest = null;
  show([make("article", {}, make("h2", {}, spot.name), make("p", {}, spot.history), table(spot.facts))], spot.elements);
}

/** Keep something on the stage over a point of the site. */
export function pin(element, point) {
  const place = point && camera.project(point);
  element.hidden = !place;
  if (place) Object.assign(element.style, { left: `${place[0]}px`, top: `${place[1]}px` });
}

tools.inspect = { hint: () => `Click anything for its facts · ${TURNING}`, click: inspect, leave: close };

export function startInspecting() {
  $("#cards .close").onclick = close;
  on("taxonomy", () => latest && inspect(latest));
  $("#notes").hidden = !site.notes.length;
  $("#notes ul").append(...site.notes.map((note) => make("li", {}, note)));
  $("#spots").hidden = !site.spots.length;
  for (const spot of site.spots) {
    const visit = () => {
      tellOf(spot);
      camera.frame([-12, 12].map((reach) => spot.position.map((value) => value + reach)));
    };
    $("#spots ul").append(make("li", {}, make("button", { className: "link", onclick: visit }, spot.name)));
    const marker = make(
      "button",
      { className: "pin", hidden: true, onclick: () => tellOf(spot) },
      make("span", {}, spot.name),
    );
    $("#pins").append(marker);
    on("frame", () => pin(marker, spot.position));
  }
}
