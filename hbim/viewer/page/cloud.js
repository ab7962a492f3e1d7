// Level of detail: which nodes of the octree a view needs, fetching them, and letting go of the rest.

import { camera, clamp, isOutside } from "./camera.js";
import { say } from "./dom.js";
import { uploadPoints } from "./renderer.js";
import { announce, ask, site, view } from "./state.js";

const FINEST_GAP = 1.5; // Pixels between points, below which more of them add nothing.
const FETCHES_AT_ONCE = 4;

const nodes = new Map();
let roots = [],
  preview = [],
  spacing = 0,
  fetches = 0,
  clock = 0;

export const spacingOfScan = () => spacing;

/** Take in the server's nodes: the tree, or the pieces of its preview so far. */
export async function listNodes() {
  const listing = await ask("nodes");
  for (const node of listing.nodes) if (!nodes.has(node.id)) nodes.set(node.id, { ...node, edits: 0 });
  if (listing.isTree) roots = [nodes.get(listing.nodes[0].id)];
  else roots = preview = listing.nodes.map(({ id }) => nodes.get(id));
  spacing = listing.spacing;
  announce("redraw");
}

/** Have some nodes fetched again. They are shown as they were meanwhile. */
export function renew(ids = [...nodes.keys()]) {
  for (const id of ids) if (nodes.has(id)) nodes.get(id).edits++;
  announce("redraw");
}

const isFresh = (node) => node.fetched?.edits === node.edits && (node.fetched.deviation || view.colour !== "deviation");

/** The nodes in view, most needed first, each with the gap in pixels that would show without it. */
function needed(planes) {
  const [bounds, focal] = [[...camera.frustum, ...planes], camera.focal];
  const chosen = [],
    waiting = roots.map((node) => ({ node, gap: Infinity }));
  for (let room = view.budget; waiting.length;) {
    const [next] = waiting.splice(
      waiting.reduce((best, { gap }, n) => (gap > waiting[best].gap ? n : best), 0),
      1,
    );
    if ((room -= next.node.count) < 0) return { chosen, gap: next.gap };
    chosen.push(next);
    for (const node of next.node.children.map((id) => nodes.get(id))) {
      const distance = Math.hypot(
        ...camera.eye.map((at, axis) => at - clamp(at, node.box[0][axis], node.box[1][axis])),
      );
      const gap = (next.node.spacing * focal) / Math.max(distance, 0.5);
      if (gap > FINEST_GAP && !isOutside(node.box, bounds)) waiting.push({ node, gap });
    }
  }
  return { chosen, gap: FINEST_GAP };
}

async function fetchNode(node) {
  const fetched = { edits: node.edits, deviation: view.colour === "deviation" };
  [node.isComing, fetches] = [true, fetches + 1];
  try {
    const piece = uploadPoints(await ask("vertices", { node: node.id, deviation: fetched.deviation }));
    node.piece?.free();
    node.piece = piece;
  } catch (error) {
    say(error.message, true);
  }
  [node.isComing, node.fetched, fetches] = [false, fetched, fetches - 1];
  announce("arrival");
}

function forgetUnused() {
  const held = [...nodes.values()].filter((node) => node.piece).sort((a, b) => b.neededAt - a.neededAt);
  let room = 2 * view.budget;
  for (const node of held) {
    if ((room -= node.count) >= 0) continue;
    node.piece.free();
    node.piece = node.fetched = null;
  }
}

/** Fetch what the view lacks, and return at most `most` of the points that are here. */
export function gather(planes, most) {
  let { chosen, gap } = view.show === "model" ? { chosen: [], gap: 0 } : needed(planes);
  const lacking = chosen.map(({ node }) => node).filter((node) => !isFresh(node));
  lacking
    .filter((node) => !node.isComing)
    .slice(0, FETCHES_AT_ONCE - fetches)
    .forEach(fetchNode);
  clock++;
  for (const { node } of chosen) node.neededAt = clock;
  if (roots !== preview && !lacking.length) preview = [];
  if (preview.length && view.show !== "model") [chosen, gap] = [preview.map((node) => ({ node, gap: 0 })), 2];
  else forgetUnused();
  const pieces = [];
  let count = 0;
  for (const entry of chosen) {
    if (entry.node.piece && count < most) {
      pieces.push(entry.node.piece);
      count += entry.node.count;
    } else gap = Math.max(gap, entry.gap);
  }
  const isLoading = lacking.length > 0 || !((site.status.sorted && roots !== preview) || site.status.failure);
  return { pieces, count, spacing, gap: Math.min(gap, 6), isLoading, isComing: fetches > 0, isCutShort: count >= most };
}
