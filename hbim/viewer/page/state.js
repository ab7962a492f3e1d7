// What every part of the page shares: the site, the user's choices, and the way to the server.

import { $ } from "./dom.js";

/** The server's outline of the subject, with its latest `status` and `legend`. */
export const site = { elements: [null], storeys: [], spots: [], notes: [], queries: [], bearing: 0 };

export const view = {
  tool: "inspect",
  show: "both",
  colour: "colour",
  taxonomy: 0,
  hidden: [],
  storey: "",
  section: "",
  cut: 0.5,
  isFlipped: false,
  size: 1,
  budget: 4000000,
};

/** Elements by number: those of a query's answer, and those that were clicked. */
export const marks = { lit: [], picked: [] };

const events = new EventTarget();
export const on = (names, handler) =>
  names.split(" ").forEach((name) => events.addEventListener(name, () => handler()));
export const announce = (name) => events.dispatchEvent(new Event(name));

/** Change choices or marks. Each is announced by its name, and then the picture is drawn again. */
export function set(values, target = view) {
  Object.assign(target, values);
  [...Object.keys(values), "redraw"].forEach(announce);
}

/** Tie the control whose id is `name` to the choice of that name. */
export function bind(name) {
  const control = $(`#${name}`);
  const choose = (value) => set({ [name]: typeof view[name] === "number" ? Number(value) : value });
  const buttons = control.querySelectorAll("button");
  const show = () => {
    control.value = view[name];
    buttons.forEach((button) => button.setAttribute("aria-pressed", button.value === view[name]));
  };
  buttons.forEach((button) => (button.onclick = () => choose(button.value)));
  control.oninput = () => choose(control.value);
  on(name, show);
  show();
}

export async function ask(request, members = {}) {
  const body = JSON.stringify(request === "status" ? {} : { edition: site.edition, ...members });
  const response = await fetch(`api/${request}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body,
  }).catch(() => Promise.reject(new Error("The viewer has stopped. Start it again with hbim view.")));
  if (!response.ok) throw new Error(await response.text());
  return response.headers.get("Content-Type") === "application/json" ? response.json() : response.arrayBuffer();
}
