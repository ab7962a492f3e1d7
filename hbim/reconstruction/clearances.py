"""Keeps openings from just touching an edge of their host, where some IFC readers refuse to cut them."""

from dataclasses import replace

import numpy as np
import shapely

from hbim.core.shapes import Extrusion, Shape
from hbim.geometry.outlines import offset
from hbim.geometry.solids import to_local, to_site

_TOUCHING_M, _CLEARANCE_M = 0.001, 0.003


def cleared(void: Extrusion, host_shapes: list[Shape]) -> Extrusion:
    """The void, a little larger if a corner of it lies on a ring of the host's profile: the cut would pinch there."""
    ring_m = to_site(void.placement, void.outline_m @ np.eye(2, 3))
    for shape in host_shapes:
        if isinstance(shape, Extrusion) and abs(np.dot(shape.placement.z_axis, void.placement.z_axis)) > 0.999:
            corners = shapely.multipoints(to_local(shape.placement, ring_m)[:, :2])
            if shapely.dwithin(shapely.Polygon(shape.outline_m, shape.holes_m).boundary, corners, _TOUCHING_M):
                grown = offset(shapely.Polygon(void.outline_m), _CLEARANCE_M)
                return replace(void, outline_m=shapely.get_coordinates(shapely.orient_polygons(grown).exterior)[:-1])
    return void
