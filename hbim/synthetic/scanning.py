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

_OVERSAMPLING = 1.5
_TRIPODS_TRIED = 10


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
    from_air = _seen_from_air(xyz_m, normals, blockers, instruments, rng)
    is_seen = from_air.copy()
    if sketch.stations_m and instruments.range_m:
        stations_m = np.array(sketch.stations_m)
        is_seen[~from_air] = _seen_from_tripods(
            xyz_m[~from_air], normals[~from_air], blockers, stations_m, instruments, rng
        )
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


def _seen_from_air(
    xyz_m: Floats, normals: Floats, blockers: TriangleTree, instruments: Instruments, rng: np.random.Generator
) -> Mask:
    is_seen = np.zeros(len(xyz_m), bool)
    for number in range(instruments.looks):
        tilt, bearing = np.radians(instruments.tilt_deg) * rng.uniform(0.5, 1), 2 * np.pi * number / instruments.looks
        way = np.array([np.sin(tilt) * np.cos(bearing), np.sin(tilt) * np.sin(bearing), np.cos(tilt)], np.float32)
        # A surface seen edge-on catches few of the rays.
        rows = np.flatnonzero(~is_seen & (rng.random(len(xyz_m), np.float32) < 1.5 * normals @ way))
        is_seen[rows] = blockers.cast(xyz_m[rows] + 1e-3 * normals[rows], np.broadcast_to(way, (len(rows), 3))).face < 0
    return is_seen


def _seen_from_tripods(
    xyz_m: Floats,
    normals: Floats,
    blockers: TriangleTree,
    stations_m: Floats,
    instruments: Instruments,
    rng: np.random.Generator,
) -> Mask:
    is_seen, blocks = np.zeros(len(xyz_m), bool), voxelise(xyz_m, 0.5)
    tried = list(range(1, min(_TRIPODS_TRIED, len(stations_m)) + 1))
    for station in KDTree(stations_m).query(blocks.means(xyz_m), tried)[1].T:
        rows = np.flatnonzero(~is_seen)
        ways = stations_m[station[blocks.of_member[rows]]] - xyz_m[rows]
        distance_m = np.linalg.norm(ways, axis=1)
        facing = np.einsum("ij,ij->i", ways, normals[rows]) / distance_m
        is_hit = rng.random(len(rows)) < facing * (instruments.range_m / distance_m) ** 2
        rows, ways, distance_m = rows[is_hit], ways[is_hit], distance_m[is_hit]
        is_seen[rows] = (
            blockers.cast(xyz_m[rows] + 1e-3 * normals[rows], ways / distance_m[:, None]).distance_m > distance_m
        )
    return is_seen
