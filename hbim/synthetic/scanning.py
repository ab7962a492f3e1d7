"""Scan a sketch: scatter points on every face, and keep those that some instrument can see."""

from dataclasses import dataclass

import numpy as np
import shapely
from scipy.spatial import KDTree

from hbim.core.arrays import Floats, Ints, Mask
from hbim.geometry.frames import turn
from hbim.geometry.triangles import TriangleTree
from hbim.geometry.voxels import voxelise
from hbim.synthetic.sketch import Sketch
from hbim.synthetic.waves import Waves
from hbim.taxonomy import concept_named

_OVERSAMPLING = 1.4
_TRIPODS_TRIED = 8
_SCOUTS = 8


@dataclass(frozen=True, slots=True)
class Instruments:
    """`looks` views from the air, up to `tilt_deg` from straight down, and tripods that thin out past `range_m`.

    `wear` scales the finishes' bumps and the lean of the walls: 0 is a new building.
    """

    spacing_m: float
    noise_m: float
    looks: int
    tilt_deg: float
    range_m: float
    wear: float


@dataclass(frozen=True, slots=True)
class GeneratedScan:
    """Points in local metres, 8-bit colour, and each point's true hub concept."""

    xyz_m: Floats
    colour: Ints
    concept_ids: Ints


def scan(sketch: Sketch, area: shapely.Polygon, instruments: Instruments) -> GeneratedScan:
    """The points that the instruments return from `area`, turned to a random bearing."""
    rng, parts = sketch.rng, sketch.parts
    corners_m = np.concatenate([part.mesh.vertices_m[part.mesh.faces] for part in parts]).astype(np.float32)
    part_of_face = np.repeat(np.arange(len(parts)), [len(part.mesh.faces) for part in parts])
    looks = {name: np.array([getattr(part.finish, name) for part in parts]) for name in parts[0].finish.__slots__}
    opaque_m = corners_m[looks["is_opaque"][part_of_face]].reshape(-1, 3)
    blockers = TriangleTree(opaque_m, np.arange(len(opaque_m)))

    xyz_m, normals, face = _scatter(corners_m, instruments.spacing_m, rng)
    lines = _Sightlines(xyz_m, normals, blockers, instruments.spacing_m, rng)
    lines.from_air(instruments)
    from_air, is_seen = lines.is_seen.copy(), lines.is_seen
    if sketch.stations_m and instruments.range_m:
        lines.from_tripods(np.array(sketch.stations_m, np.float32), instruments.range_m)
    # Rays slip in under the terrain's edge, so remove what lies beyond or beneath it.
    earth_m = corners_m[np.array([part.concept == "ground" for part in parts])[part_of_face]].reshape(-1, 3)
    rows = np.flatnonzero(is_seen)
    above = TriangleTree(earth_m, np.arange(len(earth_m))).cast(
        xyz_m[rows] + (0, 0, 0.01), np.tile((0, 0, 1), (len(rows), 1))
    )
    is_seen[rows] = (above.face < 0) & shapely.contains_xy(area, *xyz_m[rows, :2].T)
    xyz_m, normals, part, from_air = xyz_m[is_seen], normals[is_seen], part_of_face[face[is_seen]], from_air[is_seen]

    sides = np.array(
        [[concept_named(key).id for key in (each.concept, each.underside or each.concept)] for each in parts]
    )
    concept_ids = sides[part, (normals[:, 2] < -0.5).astype(int)].astype(np.uint16)
    texture, stains, lean = (Waves(rng) for _ in range(3))
    bumps = texture(xyz_m / looks["bump_m"][part, None])
    wear = np.where(looks["fuzz_m"] > 0, 1, instruments.wear)
    xyz_m = (
        xyz_m
        + normals * (bumps * (looks["relief_m"] * wear)[part] + rng.normal(0, instruments.noise_m, len(part)))[:, None]
    )
    xyz_m += rng.standard_normal(xyz_m.shape) * looks["fuzz_m"][part, None]
    xyz_m += (
        0.025 * instruments.wear * np.column_stack([lean(xyz_m / 12 + 7 * axis) for axis in range(3)]) * (1, 1, 0.5)
    )

    sun = rng.normal(0, 1, 3) * (1, 1, 0) + (0, 0, 1)
    daylight = 0.85 + rng.uniform(0, 0.35) * normals @ (sun / np.linalg.norm(sun))
    light = np.where(from_air, daylight, rng.uniform(0.55, 0.95)) * np.exp(0.1 * stains(xyz_m / 5))
    mottle = looks["mottle"][part] * (0.6 * bumps + 0.6 * stains(xyz_m / 1.5) + 0.5 * rng.standard_normal(len(part)))
    tint = 1 + 0.15 * looks["mottle"][part, None] * lean(xyz_m)[:, None] * (1, 0, -1)
    colour = np.clip(looks["rgb"][part] * tint * (light * np.exp(mottle))[:, None], 0, 255).astype(np.uint8)
    xyz_m = xyz_m @ turn(rng.uniform(0, 2 * np.pi))
    kept = np.sort(voxelise(xyz_m, instruments.spacing_m).first)
    return GeneratedScan(xyz_m[kept], colour[kept], concept_ids[kept])


def _scatter(corners_m: Floats, spacing_m: float, rng: np.random.Generator) -> tuple[Floats, Floats, Ints]:
    """Points spread evenly over triangles, with their normals and their triangles."""
    edges_m = corners_m[:, 1:] - corners_m[:, :1]
    normals = np.cross(edges_m[:, 0], edges_m[:, 1])
    doubled_m2 = np.linalg.norm(normals, axis=1)
    face = np.repeat(np.arange(len(normals)), rng.poisson(_OVERSAMPLING * doubled_m2 / 2 / spacing_m**2))
    steps = rng.random((len(face), 2), np.float32)
    steps = np.where(steps[:, :1] + steps[:, 1:] > 1, 1 - steps, steps)
    xyz_m = corners_m[face, 0] + steps[:, :1] * edges_m[face, 0] + steps[:, 1:] * edges_m[face, 1]
    return xyz_m, (normals / (doubled_m2[:, None] + 1e-30))[face], face


class _Sightlines:
    """Which of the scattered points each instrument sees, never asking again of a point that has been seen."""

    def __init__(
        self, xyz_m: Floats, normals: Floats, blockers: TriangleTree, spacing_m: float, rng: np.random.Generator
    ) -> None:
        self.xyz_m, self.normals, self.blockers, self.rng = xyz_m, normals, blockers, rng
        self.blocks = voxelise(xyz_m, 12 * spacing_m)
        self.groups = 27 * self.blocks.of_member + (np.rint(normals) @ np.array([9, 3, 1], np.float32) + 13).astype(
            np.int32
        )
        self.is_seen = np.zeros(len(xyz_m), bool)

    def from_air(self, instruments: Instruments) -> None:
        for number in range(instruments.looks):
            tilt = np.radians(instruments.tilt_deg) * self.rng.uniform(0.5, 1)
            bearing = 2 * np.pi * number / instruments.looks
            way = np.array([np.sin(tilt) * np.cos(bearing), np.sin(tilt) * np.sin(bearing), np.cos(tilt)], np.float32)
            # A surface seen edge-on catches few of the rays.
            is_hit = self.rng.random(len(self.xyz_m), np.float32) < 1.5 * self.normals @ way
            rows = np.flatnonzero(is_hit & ~self.is_seen)
            self._look(rows, np.broadcast_to(way, (len(rows), 3)), np.full(len(rows), 1e6))

    def from_tripods(self, stations_m: Floats, range_m: float) -> None:
        tried = list(range(1, min(_TRIPODS_TRIED, len(stations_m)) + 1))
        for station in KDTree(stations_m).query(self.blocks.means(self.xyz_m), tried)[1].T:
            rows = np.flatnonzero(~self.is_seen)
            ways = np.take(stations_m[station], self.blocks.of_member[rows], axis=0) - np.take(self.xyz_m, rows, axis=0)
            distance_m = np.sqrt(np.einsum("ij,ij->i", ways, ways))
            facing = np.einsum("ij,ij->i", ways, np.take(self.normals, rows, axis=0)) / distance_m
            is_hit = self.rng.random(len(rows), np.float32) < facing * (range_m / distance_m) ** 2
            self._look(rows[is_hit], ways[is_hit] / distance_m[is_hit, None], distance_m[is_hit])

    def _look(self, rows: Ints, ways: Floats, distance_m: Floats) -> None:
        def cast(chosen: Mask) -> Mask:
            points = rows[chosen]
            hits = self.blockers.cast(self.xyz_m[points] + 1e-3 * self.normals[points], ways[chosen])
            self.is_seen[points] = is_clear = hits.distance_m > distance_m[chosen]
            return is_clear

        # Most points are hidden, so a few in each small group go first, and the rest follow only if one gets through.
        groups = self.groups[rows]
        is_scout = self.rng.random(len(rows), np.float32) * np.bincount(groups)[groups] < _SCOUTS
        is_open = np.zeros(27 * len(self.blocks), bool)
        is_open[groups[is_scout][cast(is_scout)]] = True
        cast(is_open[groups] & ~is_scout)
