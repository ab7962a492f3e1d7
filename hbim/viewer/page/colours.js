// The colour of each kind of point and of each element, and the key to the ramp.

import { along, clamp, minus } from "./camera.js";
import { $, make } from "./dom.js";
import { setTable } from "./renderer.js";
import { LIT, PICKED, RAMP, SHOWN } from "./shaders.js";
import { announce, bind, marks, on, site, view } from "./state.js";

const PLAIN = [205, 203, 198];

function ramp(share) {
  const at = clamp(share, 0, 0.9999) * (RAMP.length - 1),
    low = Math.floor(at);
  return along(RAMP[low], minus(RAMP[low + 1], RAMP[low]), at - low);
}

function colourOf(element, kind) {
  if (view.colour === "class") return kind.slice(0, 3);
  if (view.colour === "colour") return element.colour?.map((value) => Math.min(1.15 * value, 255)) ?? PLAIN;
  const share = view.colour === "deviation" ? element.p95 / (2 * site.tolerance) : (1 - element.confidence) / 0.6;
  return (view.colour === "deviation" ? element.p95 : element.confidence) === null ? PLAIN : ramp(share);
}

function fillTables() {
  const { classes, kinds, elements } = site.legend;
  const colours = new Map(classes.map((each) => [each.id, each.colour]));
  const kindRows = kinds.map((kind) => [
    ...(colours.get(kind?.class) ?? PLAIN),
    view.hidden.includes(kind?.class) ? 0 : 255,
  ]);
  const elementRows = site.elements.map((element, number) => {
    const kind = kindRows[elements[number]];
    return element && kind ? [...colourOf(element, kind), kind[3] && SHOWN] : [0, 0, 0, 0];
  });
  for (const number of marks.lit) elementRows[number][3] |= LIT;
  for (const number of marks.picked) elementRows[number][3] |= PICKED;
  setTable("kindTable", kindRows);
  setTable("elementTable", elementRows);
  announce("redraw");
}

function showKey() {
  const millimetres = (factor) => `${+(1000 * factor * site.tolerance).toFixed(1)} mm`;
  const steps = {
    confidence: ["100%", "70%", "40% or less"],
    deviation: ["0", millimetres(1), `${millimetres(2)} or more`],
  }[view.colour];
  $("#ramp").hidden = !steps;
  $("#ramp p").replaceChildren(...(steps ?? []).map((step) => make("span", {}, step)));
}

export function startColours() {
  const isOffered = { class: site.taxonomies.length > 0, confidence: site.hasConfidence, deviation: site.isRun };
  for (const [mode, offered] of Object.entries(isOffered)) $(`#colour [value=${mode}]`).disabled = !offered;
  ["show", "colour", "size", "budget"].forEach(bind);
  $("#ramp i").style.background = `linear-gradient(90deg, ${RAMP.map((stop) => `rgb(${stop})`)})`;
  on("legend colour hidden lit picked", fillTables);
  on("colour", showKey);
  showKey();
  fillTables();
}
