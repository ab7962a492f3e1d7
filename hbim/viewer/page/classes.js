// The taxonomy as a tree of switches. It holds the classes that the site has, and their ancestors.

import { $, briefly, make } from "./dom.js";
import { announce, ask, bind, on, set, site, view } from "./state.js";

let switches = [];

export async function loadLegend() {
  if (!site.taxonomies.length) return;
  const { taxonomy } = view,
    legend = await ask("legend", { taxonomy });
  if (taxonomy !== view.taxonomy) return;
  site.legend = legend;
  announce("legend");
}

export const childrenOf = (parent) => site.legend.classes.filter((each) => each.parent === parent);
const familyOf = (each) => [each.id, ...childrenOf(each.id).flatMap(familyOf)];

function buildTree() {
  const { classes, kinds, elements } = site.legend;
  const present = new Set(
    kinds.filter((kind, n) => kind?.points > 0 || (kind && elements.includes(n))).map((kind) => kind.class),
  );
  const branch = (each) => {
    const family = familyOf(each).filter((id) => present.has(id));
    if (!family.length) return [];
    const others = (ids) => ids.filter((id) => !family.includes(id));
    const input = make("input", { type: "checkbox", ariaLabel: each.name });
    input.onchange = () => set({ hidden: [...others(view.hidden), ...(input.checked ? [] : family)] });
    input.style.accentColor = `rgb(${each.colour})`;
    switches.push({ input, family });
    const only = make(
      "button",
      { className: "link", onclick: () => set({ hidden: others(classes.map(({ id }) => id)) }) },
      "only",
    );
    const points = kinds.reduce((sum, kind) => sum + (family.includes(kind?.class) ? kind.points : 0), 0);
    const label = make(
      "label",
      { title: each.note ?? "" },
      input,
      make("span", {}, each.name),
      only,
      make("small", {}, briefly(points)),
    );
    return make("li", {}, label, make("ul", {}, ...childrenOf(each.id).flatMap(branch)));
  };
  switches = [];
  $("#tree").replaceChildren(...childrenOf(null).flatMap(branch));
  $("#credit").textContent = site.legend.credit;
  setSwitches();
}

function setSwitches() {
  for (const { input, family } of switches) {
    const shown = family.filter((id) => !view.hidden.includes(id)).length;
    Object.assign(input, { checked: shown > 0, indeterminate: shown > 0 && shown < family.length });
  }
  $("#all-classes").hidden = !view.hidden.length;
}

export function startClasses() {
  $("#classes").hidden = !site.taxonomies.length;
  $("#taxonomy").append(...site.taxonomies.map(([name, title], value) => make("option", { value, title }, name)));
  bind("taxonomy");
  $("#all-classes").onclick = () => set({ hidden: [] });
  on("legend", buildTree);
  on("hidden", setSwitches);
  on("taxonomy", () => {
    set({ hidden: [], colour: "class" });
    loadLegend();
  });
}
