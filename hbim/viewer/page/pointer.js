// The mouse, pen or finger on the canvas. It moves the camera unless the current tool wants the gesture.

import { along, camera, clamp, cornersOf, minus } from "./camera.js";
import { $ } from "./dom.js";
import { pick } from "./renderer.js";
import { bind, on, set, site, view } from "./state.js";

const TURN_PER_PIXEL = 0.006,
  CLICK_PIXELS = 4;
export const TURNING = "Drag to turn · right-drag to pan · scroll to zoom";

const canvas = $("canvas");

/** Each has `hint()`, `click(hit, event)` and `leave()`; maybe `enter()`, and `drag(start, event)` -> {move, end}. */
export const tools = {};

export const showHint = () => ($("#hint").textContent = tools[view.tool].hint());
export const isTyping = (event) => event.target.matches("textarea, select");

/** Framing lifts the eye off the floor, so it ends a walk. */
export function lookAt(points, turn) {
  if (view.tool === "walk") set({ tool: "inspect" });
  camera.frame(points, turn);
}

export function goHome(turn = { yaw: (site.bearing * Math.PI) / 180 + 0.65, pitch: -0.5 }) {
  lookAt(site.landmarks ?? cornersOf(site.box), turn);
}

export function goTo(elements) {
  const corners = elements.flatMap((number) => cornersOf(site.elements[number].box));
  lookAt([-2, 2].flatMap((margin) => corners.map((corner) => along(corner, [1, 1, 1], margin))));
}

function placeOf(event) {
  const { left, top } = canvas.getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

/** The camera turns about, holds on to and zooms towards what is under the pointer. */
function anchorAt(place) {
  camera.range = pick(place)?.depth ?? camera.range;
  return camera.pointAt(place, camera.range);
}

function cameraDrag(start, isPan) {
  const { yaw, pitch } = camera,
    anchor = camera.isWalking ? null : anchorAt(start);
  return {
    move(place) {
      const [dx, dy] = minus(place, start);
      if (!anchor) camera.orbit(camera.eye, yaw - dx / camera.focal, pitch + dy / camera.focal);
      else if (isPan) camera.move({ eye: along(camera.eye, minus(anchor, camera.pointAt(place, camera.range)), 1) });
      else camera.orbit(anchor, yaw + dx * TURN_PER_PIXEL, pitch - dy * TURN_PER_PIXEL);
    },
  };
}

function press(down) {
  if (!down.isPrimary) return; // One drag cannot follow two fingers.
  const start = placeOf(down),
    tool = tools[view.tool];
  let drag;
  document.activeElement.blur();
  canvas.setPointerCapture(down.pointerId);
  canvas.onpointermove = (event) => {
    if (event.pointerId !== down.pointerId) return;
    if (!drag && Math.hypot(...minus(placeOf(event), start)) < CLICK_PIXELS) return;
    // A tool that draws takes the left button, and turning goes to the right one.
    const isPan = down.shiftKey || down.button === 1 || (down.button === 2 && !tool.drag);
    drag ??= tool.drag && down.button === 0 ? tool.drag(start, down) : cameraDrag(start, isPan);
    drag.move(placeOf(event));
  };
  canvas.onpointerup = canvas.onpointercancel = (event) => {
    if (event.pointerId !== down.pointerId) return;
    canvas.onpointermove = canvas.onpointerup = canvas.onpointercancel = null;
    if (drag) return drag.end?.();
    if (down.button === 0 && event.type === "pointerup") return tool.click(pick(start), down);
  };
}

let zoomed = { at: -Infinity };

function zoom(event) {
  event.preventDefault();
  const place = placeOf(event),
    steps = clamp(event.deltaY * (event.deltaMode ? 0.03 : event.ctrlKey ? 0.01 : 0.002), -0.5, 0.5);
  if (camera.isWalking) return tools.walk.step(-3 * steps, 0);
  if (event.timeStamp - zoomed.at > 300 || String(place) !== zoomed.place) anchorAt(place);
  zoomed = { at: event.timeStamp, place: String(place) };
  // Never less than a small stride, so that zooming goes on through a wall.
  const stride = Math.max(camera.range, 0.5) * (1 - Math.exp(steps));
  camera.move({ eye: camera.pointAt(place, stride), range: Math.max(camera.range - stride, 0.05) });
}

export function startPointer() {
  canvas.onpointerdown = press;
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.addEventListener("wheel", zoom, { passive: false });
  $("#whole").onclick = () => goHome();
  $("#top").onclick = () => goHome({ yaw: 0, pitch: -Math.PI / 2 });
  bind("tool");
  const enter = () => {
    if (document.body.dataset.tool !== view.tool) tools[document.body.dataset.tool]?.leave();
    document.body.dataset.tool = view.tool;
    tools[view.tool].enter?.();
    showHint();
  };
  on("tool", enter);
  enter();
  addEventListener("keydown", (event) => event.key === "Escape" && tools[view.tool].leave());
}
