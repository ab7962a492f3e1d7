"""Points spread evenly over a mesh, since its vertices leave flat walls empty."""

from dataclasses import replace

import numpy as np

from hbim.clouds.names import AXES, COLOURS
from hbim.clouds.part import Part, Surface, part_from_columns
from hbim.core.arrays import Array, Floats

_SPACING_M = 0.02
_FEWEST_POINTS, _MOST_POINTS = 100_000, 5_000_000
# Multiples of these, modulo 1, fill a square without the clumps of random points.
_EVEN_STEPS = (0.7548776662466927, 0.5698402909980532)


def sampled(part: Part, unit_m: float) -> Part:
    """A point for every 2 x 2 cm of surface, within limits, and the same points every time."""
    areas = [_areas(surface) for surface in part.surfaces]
    if not (total := sum(float(area.sum()) for area in areas)) > 0:
        return part
    count = np.clip(total * (unit_m / _SPACING_M) ** 2, _FEWEST_POINTS, max(_MOST_POINTS, len(part)))
    pieces = [_points(surface, area * (count / total)) for surface, area in zip(part.surfaces, areas)]
    columns = {name: np.concatenate([piece[name] for piece in pieces]) for name in (*AXES, *part.fields)}
    points = part_from_columns(part.path, columns)
    return replace(part, axes=points.axes, fields=points.fields, surfaces=())


def _areas(surface: Surface) -> Floats:
    a, b, c = np.stack([surface.vertices[axis] for axis in AXES], axis=1, dtype=np.float64)[surface.faces.T]
    with np.errstate(all="ignore"):
        areas = np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2
    return np.where(areas < 1e30, areas, 0)


def _points(surface: Surface, points_per_face: Floats) -> dict[str, Array]:
    """Coordinates and colour are interpolated; other fields, such as labels, are the nearest corner's."""
    corners = surface.faces.repeat(np.diff(np.rint(np.cumsum(points_per_face)), prepend=0).astype(np.int64), axis=0)
    u, v = (np.arange(1, len(corners) + 1) * step % 1 for step in _EVEN_STEPS)
    u, v = np.where(u + v > 1, (1 - u, 1 - v), (u, v))
    weights = np.column_stack([1 - u - v, u, v])
    nearest = corners[np.arange(len(corners)), weights.argmax(axis=1)]
    columns = {}
    for name, values in surface.vertices.items():
        if name in AXES or name in COLOURS:
            blend = np.einsum("ij,ij->i", values[corners], weights)
            columns[name] = blend if name in AXES or values.dtype.kind == "f" else np.rint(blend).astype(values.dtype)
        else:
            columns[name] = values[nearest]
    if surface.uv is not None:
        from trimesh.visual import uv_to_color

        uv = np.einsum("ijk,ij->ik", surface.uv[corners], weights)
        columns |= dict(zip(COLOURS, np.asarray(uv_to_color(uv, surface.texture)).T))
    return columns
