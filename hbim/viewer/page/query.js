// The SPARQL box.

import { $, counted, make } from "./dom.js";
import { inspect } from "./inspect.js";
import { goTo } from "./pointer.js";
import { ask, marks, set, site, view } from "./state.js";

let lit = [],
  asked = 0;

function tell(text, rows, elements, className = "") {
  Object.assign($("#answered"), { textContent: text, className });
  $("#answer").replaceChildren(...rows);
  lit = elements;
  set({ lit: $("#query").hidden ? [] : lit }, marks);
}

function rowOf([cells, elements]) {
  const row = make("tr", {}, ...cells.map((cell) => make("td", {}, cell)));
  const visit = () => {
    goTo(elements);
    if (elements.length > 1 || view.tool !== "inspect") return set({ picked: elements }, marks);
    return inspect({ position: null, element: elements[0], kind: 0 });
  };
  return elements.length
    ? Object.assign(row, { tabIndex: 0, onclick: visit, onkeydown: (event) => event.key === "Enter" && visit() })
    : row;
}

async function run() {
  const number = ++asked;
  tell("Running…", [], lit);
  try {
    const { columns, rows, count, elements } = await ask("query", { sparql: $("#sparql").value });
    if (number !== asked) return;
    const summary = `${counted(count, "row")}${count > rows.length ? `, the first ${rows.length} listed` : ""}`;
    const head = make("tr", {}, ...columns.map((name) => make("th", {}, name)));
    tell(`${summary} · ${counted(elements.length, "element")} lit`, [head, ...rows.map(rowOf)], elements);
  } catch (error) {
    if (number === asked) tell(error.message, [], [], "error");
  }
}

export function startQueries() {
  $("#named").append(...site.queries.map(([name, asks]) => make("option", { value: name }, `${name}: ${asks}`)));
  $("#named").onchange = () => {
    const named = site.queries.find(([name]) => name === $("#named").value);
    if (!named) return;
    $("#sparql").value = named[2];
    run();
  };
  $("#run").onclick = run;
  $("#sparql").oninput = () => ($("#named").value = "");
  $("#sparql").onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) run();
  };
  $("#ask").onclick = () => {
    const isOpening = $("#query").hidden;
    $("#query").hidden = !isOpening;
    $("#ask").ariaPressed = String(isOpening);
    set({ lit: isOpening ? lit : [] }, marks);
  };
}
