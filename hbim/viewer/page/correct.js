// Correcting: the selection and the corrections live in the server, which has every point and saves at once.

import { childrenOf, loadLegend } from "./classes.js";
import { renew } from "./cloud.js";
import { $, counted, make, say } from "./dom.js";
import { lassoOf } from "./lasso.js";
import { isTyping, tools } from "./pointer.js";
import { announce, ask, marks, on, set, site, view } from "./state.js";

let queue = Promise.resolve();

/** Edits reach the server in the order in which they were made. */
function edit(request, members) {
  queue = queue
    .then(async () => {
      const { changed = [], text, status } = await ask(request, await members);
      // How far the sort has come is for main.js to notice.
      site.status = { ...status, read: site.status.read, sorted: site.status.sorted };
      announce("status");
      renew(changed);
      say(text ?? "");
      if (text) await loadLegend();
    })
    .catch((error) => say(error.message, true));
}

const modeOf = (event) => (event.altKey ? "remove" : event.shiftKey ? "add" : "replace");

tools.correct = {
  hint: () =>
    "Click an element or draw around points · right-drag to turn · Shift and right-drag to pan · scroll to zoom",
  enter() {
    $("#correcting").hidden = false;
    set({ colour: view.colour === "colour" ? "class" : view.colour, show: view.show === "model" ? "both" : view.show });
  },
  leave() {
    $("#correcting").hidden = view.tool !== "correct";
    deselect();
  },
  click(hit, event) {
    const mode = modeOf(event);
    if (!hit?.element)
      return hit
        ? say("No element explains this point. Draw around the points instead.")
        : mode === "replace" && deselect();
    const others = mode === "replace" ? [] : marks.picked.filter((number) => number !== hit.element);
    set({ picked: mode === "remove" ? others : [...others, hit.element] }, marks);
    edit("select_element", { element: hit.element, mode });
  },
  drag(start, event) {
    const outline = [start],
      mode = modeOf(event);
    return {
      move(place) {
        outline.push(place);
        $("#lasso").setAttribute("points", outline.join(" "));
      },
      end() {
        const hidden = site.legend.kinds.flatMap((kind, n) => (view.hidden.includes(kind?.class) ? [n] : []));
        edit(
          "select_lasso",
          lassoOf(outline, $("#through").checked).then((lasso) => ({ lasso, hidden, mode })),
        );
        $("#lasso").setAttribute("points", "");
        if (mode !== "add") set({ picked: [] }, marks);
      },
    };
  },
};

function deselect() {
  set({ picked: [] }, marks);
  edit("deselect");
}

function listClasses() {
  const options = (parent, suffix) =>
    childrenOf(parent).flatMap((each) => [
      make("option", { value: each.id }, each.name + suffix),
      ...options(each.id, ` (${each.name})`),
    ]);
  const menu = $("#given"),
    chosen = menu.dataset.taxonomy === String(view.taxonomy) ? menu.value : "";
  const sorted = options(null, "").sort((a, b) => a.text.localeCompare(b.text));
  menu.replaceChildren(make("option", { value: "" }, "Choose a class…"), ...sorted);
  [menu.value, menu.dataset.taxonomy] = [chosen, view.taxonomy];
  showStatus();
}

function showStatus() {
  const { selected, corrections, canRedo, isFitted, refit } = site.status;
  $("#selected").textContent = selected ? counted(selected, "point") : "Nothing selected";
  $("#history").textContent = `${counted(corrections.length, "correction")} saved`;
  $("#undo").title = corrections.length
    ? `Ctrl+Z: ${counted(corrections.at(-1)[0], "point")} as ${corrections.at(-1)[1]}`
    : "";
  $("#fitted").textContent = refit?.running
    ? `Working: ${refit.text}`
    : isFitted
      ? "The model and its files are up to date."
      : "The model and its files do not yet follow your changes.";
  const isOffered = {
    deselect: selected,
    give: selected && $("#given").value,
    undo: corrections.length,
    redo: canRedo,
    refit: !refit?.running,
    retrain: !refit?.running && (corrections.length || !isFitted),
  };
  for (const [id, offered] of Object.entries(isOffered)) $(`#${id}`).disabled = !offered;
  $("#refit").className = isFitted ? "" : "main";
}

export function startCorrecting() {
  $("#deselect").onclick = deselect;
  $("#given").onchange = showStatus;
  $("#give").onclick = () => {
    set({ picked: [] }, marks);
    edit("correct", { taxonomy: view.taxonomy, class_id: Number($("#given").value) });
  };
  for (const request of ["undo", "redo"]) $(`#${request}`).onclick = () => edit(request);
  for (const id of ["refit", "retrain"]) {
    $(`#${id}`).onclick = () => edit("refit", { retrain: id === "retrain" });
  }
  $("#retrain").hidden = !site.hasConfidence;
  addEventListener("keydown", (event) => {
    if (view.tool !== "correct" || isTyping(event) || !(event.ctrlKey || event.metaKey)) return;
    const key = event.key.toLowerCase();
    if (key !== "z" && key !== "y") return;
    event.preventDefault(); // The browser would undo typing in the query box, or open its history.
    $(key === "y" || event.shiftKey ? "#redo" : "#undo").click();
  });
  on("legend", listClasses);
  on("status", showStatus);
}
