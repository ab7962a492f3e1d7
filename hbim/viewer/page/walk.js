// Walking at eye height. The server finds the floor in the points, so a bare scan can be walked too.

import { along, camera } from "./camera.js";
import { isTyping, showHint, tools } from "./pointer.js";
import { ask } from "./state.js";

const EYE_M = 1.6,
  PACE_M_S = 2,
  TURN_PER_S = 1.4;
// Each key's share of forward, right and turn.
const KEYS = {
  KeyW: [1, 0, 0],
  ArrowUp: [1, 0, 0],
  KeyS: [-1, 0, 0],
  ArrowDown: [-1, 0, 0],
  KeyD: [0, 1, 0],
  KeyA: [0, -1, 0],
  ArrowRight: [0, 0, 1],
  ArrowLeft: [0, 0, -1],
};

const held = new Set();
let floor = 0,
  isAsking = false,
  isHurrying = false,
  isStriding = false;

async function findFloor() {
  if (isAsking) return;
  isAsking = true;
  const position = [camera.eye[0], camera.eye[1], floor];
  const found = await ask("floor", { position }).finally(() => (isAsking = false));
  if (!camera.isWalking) return;
  if (position[2] === floor) floor = found ?? floor;
  if (position[0] !== camera.eye[0] || position[1] !== camera.eye[1]) findFloor();
  stride();
}

function step(ahead, aside) {
  const [s, c] = [Math.sin(camera.yaw), Math.cos(camera.yaw)];
  camera.move({ eye: along(along(camera.eye, [s, c, 0], ahead), [c, -s, 0], aside) });
  findFloor();
}

/** Follow the keys, and ease the eye to its height, until neither asks for more. */
async function stride() {
  if (isStriding) return;
  isStriding = true;
  for (
    let last = performance.now();
    camera.isWalking && (held.size || Math.abs(camera.eye[2] - floor - EYE_M) > 0.005);
  ) {
    await new Promise(requestAnimationFrame);
    const seconds = Math.min(performance.now() - last, 100) / 1000;
    last = performance.now();
    const [ahead, aside, turn] = [...held].reduce((sum, code) => along(sum, KEYS[code], seconds), [0, 0, 0]);
    const [x, y, z] = camera.eye,
      pace = PACE_M_S * (isHurrying ? 3 : 1);
    camera.move({ eye: [x, y, z + (floor + EYE_M - z) * 8 * seconds], yaw: camera.yaw + turn * TURN_PER_S });
    if (ahead || aside) step(ahead * pace, aside * pace);
  }
  isStriding = false;
}

tools.walk = {
  hint: () =>
    camera.isWalking
      ? "W A S D or the arrows to walk · Shift to hurry · drag to look · click the ground to go there · Esc to stop"
      : "Click the ground or a floor, where you want to stand",
  click(hit) {
    if (!hit) return;
    const [x, y] = hit.position;
    floor = hit.position[2];
    camera.move({ eye: [x, y, floor + EYE_M], pitch: camera.isWalking ? camera.pitch : 0, range: 5, isWalking: true });
    showHint();
    findFloor();
  },
  leave() {
    if (camera.isWalking) camera.move({ isWalking: false });
    showHint();
  },
  step,
};

for (const type of ["keydown", "keyup"]) {
  addEventListener(type, (event) => {
    isHurrying = event.shiftKey;
    if (type === "keyup") held.delete(event.code);
    else if (camera.isWalking && event.code in KEYS && !isTyping(event) && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      held.add(event.code);
      stride();
    }
  });
}
addEventListener("blur", () => held.clear());
