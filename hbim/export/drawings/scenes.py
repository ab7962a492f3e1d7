"""The plan, section and elevation of one scene: the model within a clipping box."""

import math
from dataclasses import replace

import numpy as np

from hbim.core.arrays import Floats
from hbim.export.classes import is_plant
from hbim.export.drawings.views import PLAN_CUT_M, View, clear_cut_m, survey_height
from hbim.export.scene import Scene
from hbim.geometry.rendering import view_axes
from hbim.taxonomy import concept


def views_within(model: Scene, title: str, axes: Floats, box_m: Floats, floor_m: float, is_open: bool) -> list[View]:
    """`box_m` holds the box's corners along the rows of `axes`. There are no views if it holds no element.

    The elevation is of the side with most doors and windows or, if the scene `is_open`, of that with least wall.
    """
    limits = np.column_stack([np.vstack([axes, -axes]), np.concatenate([box_m[1], -box_m[0]])])
    scene = model.within(limits, lambda element: not is_plant(element))
    shapes = [concept(element.concept_id).shape for element in scene.site.elements]
    if not len(scene.mesh.faces):
        return []
    # The front is a long side, and the section runs across it.
    across = int(np.ptp(box_m, axis=0)[:2].argmin())
    is_telling = np.isin(shapes, ("wall",) if is_open else ("door", "window"))[scene.element_of_face]
    middles_m = (scene.mesh.vertices_m @ axes[across])[scene.mesh.faces[is_telling]].mean(axis=1)
    offsets_m = middles_m - box_m[:, across].mean()
    towards = axes[across] * (1 if (offsets_m @ scene.areas_m2[is_telling] > 0) != is_open else -1)
    bearing_deg = math.degrees(math.atan2(-towards[0], -towards[1]))
    elevation = View(f"{title}: elevation", scene, view_axes(bearing_deg, 0), limits)
    side = view_axes(bearing_deg + 90, 0)
    section = replace(
        elevation, title=f"{title}: section A–A", axes=side, front_m=clear_cut_m(scene, side[2]), letter="A"
    )
    cut_m = floor_m + PLAN_CUT_M
    name = f"{title}: plan, cut at {survey_height(model.site, cut_m):.2f}"
    return [View(name, scene, view_axes(bearing_deg, 90), limits, cut_m, sections=(section,)), section, elevation]
