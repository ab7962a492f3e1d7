"""Spheres cut from a survey, and the centres of a set of them that covers it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.geometry.voxels import voxelise
from hbim.segmentation.kpsg.survey import Standard, Survey

_MOST_SPHERES = 64  # To a batch, in scans so sparse that spheres are nearly empty.
_WELL_INSIDE = 0.87  # Of the radius: the diagonal of half a cell.


@dataclass(frozen=True, slots=True)
class Sphere:
    """The points `rows` of a survey, in grids about the sphere's centre, with their standardised inputs."""

    rows: Ints
    xyz: Floats
    looks: Floats
    context: Floats


def cut(survey: Survey, standard: Standard, centre: Floats, radius: float, axes: Floats, hidden: int = 0) -> Sphere:
    """The sphere in the frame whose axes are the rows of `axes`, as if the scan lacked the channels `hidden`."""
    rows, xyz = survey.lattice.within(centre, axes, np.full(3, -radius), np.full(3, radius))
    inside = np.flatnonzero(np.einsum("ij,ij->i", xyz, xyz) <= radius**2)
    rows, split = rows[inside], survey.looks.shape[1]
    looks = (survey.looks.take(rows, axis=0) - standard.means[:split]) / standard.spreads[:split]
    for channel, columns in survey.columns.items():
        if channel & (hidden | survey.lacking):
            looks[:, columns], looks[:, columns.stop - 1] = 0, 1
    context = (survey.context(rows) - standard.means[split:]) / standard.spreads[split:]
    return Sphere(rows, xyz.take(inside, axis=0).astype(np.float32), looks, context)


def batchful(spheres: Iterable[Sphere], points: int) -> list[Sphere]:
    """Take spheres, two at least, until they hold so many points."""
    taken: list[Sphere] = []
    for sphere in spheres:
        taken.append(sphere)
        points -= len(sphere.rows)
        if (points <= 0 and len(taken) > 1) or len(taken) == _MOST_SPHERES:
            break
    return taken


def cover(xyz: Floats, radius: float) -> tuple[Floats, Ints, Ints]:
    """Centres of spheres that have each point well inside one; and for each, its cell's key and number of points.

    A centre is the mean of the points in one cell, a radius wide. So it lies on the surface, as in training, and
    depends on nothing far away.
    """
    cells = voxelise(xyz, radius)
    centres = cells.means(xyz.astype(np.float64))
    far = np.flatnonzero(np.linalg.norm(xyz - centres.astype("f4")[cells.of_member], axis=1) > _WELL_INSIDE * radius)
    for neighbour in cells.neighbours.T:
        other = neighbour[cells.of_member[far]]
        far = far[(other < 0) | (np.linalg.norm(xyz[far] - centres[other], axis=1) > _WELL_INSIDE * radius)]
    halves = voxelise(xyz[far], radius / 2)
    return (
        np.vstack([centres, halves.means(xyz[far].astype(np.float64))]),
        np.concatenate([cells.keys, halves.keys]),
        np.concatenate([cells.counts, halves.counts]),
    )
