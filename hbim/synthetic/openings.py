"""Doors and windows. Each is drawn in a wall that runs along x, from y = 0 (its outer face) to its thickness."""

import numpy as np
from manifold3d import Manifold

from hbim.synthetic.finishes import Finish
from hbim.synthetic.sketch import Range, Sketch, arched, box, prism, spaced, union


def door(sketch: Sketch, x_m: Range, height_m: float, thickness_m: float, may_arch: bool, look: Finish) -> Manifold:
    """Draw a door, shut, ajar or missing, and return the void that it needs."""
    rise_m = (x_m[1] - x_m[0]) * sketch.pick(0, 0, 0.15, 0.5) * may_arch
    section_m = arched(x_m, 0.0, height_m + rise_m / 2, rise_m)
    depth_m = sketch.pick(0.0, 1.0, sketch.between(0, 1), sketch.between(0, 1)) * min(thickness_m - 0.05, 0.45)
    state = sketch.pick("shut", "shut", "shut", "shut", "open", "none" if may_arch else "shut")
    leaf = prism(section_m, (depth_m, depth_m + 0.05), 1)
    if not may_arch and sketch.chance(0.2):  # Glazed: the laser sees only its stiles and rails.
        leaf -= box((x_m[0] + 0.12, x_m[1] - 0.12), (-1, 3), (sketch.pick(0.2, 0.9), height_m - 0.12))
    if state == "shut":
        sketch.add(leaf, "door", look)
    elif state == "open":
        hinged = leaf.translate((-x_m[0], -depth_m, 0)).rotate((0, 0, sketch.between(70, 100)))
        sketch.add(hinged.translate((x_m[0], thickness_m, 0)), "door", look)
    if state != "none" and not rise_m and sketch.chance(0.6):
        span_m = (-0.02, thickness_m + 0.02) if thickness_m < 0.3 else (depth_m - 0.03, depth_m + 0.08)
        outer = box((x_m[0] - 0.04, x_m[1] + 0.04), span_m, (0, height_m + 0.04))
        sketch.add(outer - box((x_m[0] + 0.04, x_m[1] - 0.04), (-1, 3), (-1, height_m - 0.04)), "door", look)
    return prism(section_m, (-0.1, thickness_m + 0.1), 1)


def window(sketch: Sketch, x_m: Range, z_m: Range, thickness_m: float, is_glass_seen: bool, look: Finish) -> Manifold:
    """Draw a window and return its void. A laser passes through glass; photographs give it a surface."""
    front_m = sketch.between(0.0, min(thickness_m - 0.08, 0.3))
    y_m, bar_m = (front_m, front_m + sketch.between(0.05, 0.12)), sketch.between(0.04, 0.1)
    if sketch.chance(0.1 if is_glass_seen else 0.3):
        y_m = (0.0, min(thickness_m, 0.45))  # A frame that lines the whole reveal.
    bars = [box((x - bar_m, x + bar_m), y_m, z_m) for x in spaced(x_m, sketch.between(0.5, 1.4))]
    bars += [box(x_m, y_m, (z - bar_m, z + bar_m)) for z in spaced(z_m, sketch.between(0.6, 2.5))]
    void = box(x_m, (-0.1, thickness_m + 0.1), z_m)
    sketch.add(union(bars) ^ void, "window", look)
    if is_glass_seen:
        dark = Finish(np.full(3, sketch.between(25, 110)), mottle=0.3, relief_m=0.008, bump_m=0.4)
        sketch.add(box(x_m, (front_m + 0.02, front_m + 0.04), z_m), "window", sketch.pick(dark, dark, look))
    return void
