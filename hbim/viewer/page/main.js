// Starts the page, and keeps it in step with the server.

import { camera } from "./camera.js";
import { loadLegend, startClasses } from "./classes.js";
import { listNodes, renew } from "./cloud.js";
import { startColours } from "./colours.js";
import { startCorrecting } from "./correct.js";
import { startCuts } from "./cuts.js";
import { $, briefly, counted, say } from "./dom.js";
import { startInspecting } from "./inspect.js";
import "./measure.js";
import { startDrawing } from "./picture.js";
import { goHome, startPointer } from "./pointer.js";
import { startQueries } from "./query.js";
import * as renderer from "./renderer.js";
import { announce, ask, on, site, view } from "./state.js";
import "./walk.js";

addEventListener("unhandledrejection", (event) => say(event.reason.message, true));

/** A new run is shown by loading the page again, from the same place and with the same choices. */
function reload(news = "") {
  const { eye, yaw, pitch, range } = camera;
  const kept = {
    key: [site.name, site.count, site.taxonomies].join(),
    view: { ...view, storey: "" },
    camera: { eye, yaw, pitch, range },
    news,
  };
  sessionStorage.setItem("kept", JSON.stringify(kept));
  location.reload();
}

function restore() {
  const kept = JSON.parse(sessionStorage.getItem("kept"));
  sessionStorage.removeItem("kept");
  view.taxonomy = site.taxonomy;
  if (!site.isRun) view.show = "points";
  if (site.taxonomies.length) view.colour = "class";
  goHome();
  if (kept?.key !== [site.name, site.count, site.taxonomies].join()) return;
  Object.assign(view, kept.view);
  camera.move(kept.camera);
  say(kept.news);
}

async function catchUp(status) {
  const earlier = site.status;
  if (status.edition !== site.edition)
    return reload(`This is the new run.\n${status.refit?.failed === false ? status.refit.text : ""}`.trim());
  if (status.revision < earlier.revision) return; // An edit overtook this answer.
  site.status = status;
  announce("status");
  const sorting = `Sorting the points for detail: ${Math.floor((100 * status.read) / site.count)}% read`;
  $("#activity").textContent = status.refit?.running
    ? status.refit.text
    : status.sorted || status.failure
      ? ""
      : sorting;
  if (status.refit?.failed && JSON.stringify(status.refit) !== JSON.stringify(earlier.refit))
    say(status.refit.text, true);
  if (status.failure && !earlier.failure) say(status.failure, true);
  const hasGrown = status.read !== earlier.read || status.sorted !== earlier.sorted;
  const isEdited = status.revision > earlier.revision; // In another tab.
  if (isEdited) renew();
  if (hasGrown || isEdited) await Promise.all([listNodes(), loadLegend()]);
}

async function follow() {
  for (let complaint = ""; ;) {
    try {
      await catchUp(await ask("status"));
      if (complaint) say((complaint = ""));
    } catch (error) {
      say((complaint = error.message), true);
    }
    const isBusy = !site.status.sorted && !site.status.failure;
    await new Promise((resume) => setTimeout(resume, isBusy ? 150 : 800));
  }
}

async function start() {
  const status = await ask("status");
  // What is yet to be loaded is left out of the status, so that `catchUp` sees it as news.
  Object.assign(site, { edition: status.edition, legend: { classes: [], kinds: [], elements: [] } });
  site.status = { ...status, read: -1, failure: "" };
  const outline = ask("outline");
  renderer.start();
  Object.assign(site, await outline);
  document.title = `${site.name} · hbim`;
  document.body.classList.toggle("scan", !site.isRun);
  $("#name").textContent = site.name;
  $("#summary").textContent =
    `${briefly(site.count)} points${site.isRun ? ` · ${counted(site.elements.length - 1, "element")}` : ""}`;
  restore();
  on("reload", reload);
  for (const part of [
    startColours,
    startClasses,
    startCuts,
    startInspecting,
    startQueries,
    startCorrecting,
    startPointer,
  ])
    part();
  const [triangles] = await Promise.all([site.isRun && ask("triangles"), catchUp(status)]);
  if (triangles) renderer.uploadModel(triangles);
  startDrawing();
  follow();
}

start();
