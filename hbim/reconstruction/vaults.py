"""Vaults and domes: a barrel is its section extruded, and any other is a faceted shell."""

import numpy as np
import shapely

from hbim.core.arrays import Floats, Ints
from hbim.core.shapes import Placement, Shape
from hbim.geometry.groups import median, quantile, rows_by, spread
from hbim.geometry.outlines import extruded, outline_of, without_slivers
from hbim.geometry.rasters import Raster, closed, opened
from hbim.geometry.sheets import between, triangulated
from hbim.geometry.solids import to_local, to_site
from hbim.geometry.wraps import wrapped
from hbim.reconstruction.drafts import UP, Draft, assumed, fits, is_near, measured, placed, vector
from hbim.reconstruction.drapes import with_small_holes_filled
from hbim.reconstruction.evidence import Evidence, Kind

_SHELL_M = 0.2
_SHELL_SHARE = 0.88


def fit_vaults(evidence: Evidence, kind: Kind) -> list[Draft]:
    """The scan sees a vault from beneath, so the thickness of its shell is assumed."""
    drafts = []
    for samples in evidence.sample_clusters(
        np.flatnonzero(evidence.kind == kind.index), 0.0, 2.0 if evidence.is_predicted else 0.4
    ):
        xyz_m, normals = evidence.xyz_m[samples].astype(float), evidence.normals[samples].astype(float)
        spreads, axes = np.linalg.eigh(normals.T @ normals)
        if spreads[0] > 0.2 * spreads[1] or abs(axes[2, 0]) > 0.7:  # It curves both ways, so its plan gives the axis.
            corners_m = shapely.get_coordinates(shapely.oriented_envelope(shapely.linestrings(xyz_m[:, :2])))
            axes[:, 0] = (*max(np.diff(corners_m, axis=0), key=np.linalg.norm), 0.0)
        placement = placed(xyz_m.mean(axis=0), axes[:, 0])
        low_m, high_m = quantile(to_local(placement, xyz_m), 0.001, 0.999)
        span_m, rise_m, length_m = high_m - low_m
        if min(span_m, length_m) < 2 * evidence.cell_m:
            continue
        centre_m = to_site(placement, np.array([(low_m[0] + high_m[0]) / 2, low_m[1], low_m[2]]))
        placement = Placement(vector(centre_m), placement.x_axis, placement.z_axis)
        barrel = _barrel(to_local(placement, xyz_m), placement, span_m, length_m, kind, evidence.cell_m)
        draft = Draft(kind, barrel or _faceted(xyz_m, placement, kind, evidence.cell_m), samples=samples)
        draft.dimensions = measured(span_m=span_m, rise_m=rise_m, length_m=length_m) | {
            "thickness_m": assumed(_SHELL_M)
        }
        draft.attributes["form"] = "barrel" if barrel else "faceted"
        drafts.append(draft)
    return drafts


def _barrel(
    local_m: Floats, placement: Placement, span_m: float, length_m: float, kind: Kind, cell_m: float
) -> list[Shape]:
    """The measured section, whatever its curve, if it holds along the whole length."""
    pole_m = np.array([0.0, min(float(local_m[:, 1].max()) - span_m / 2, 0.0) - 0.05])
    angle, radius_m = np.arctan2(*(local_m[:, :2] - pole_m).T), np.hypot(*(local_m[:, :2] - pole_m).T)
    steps = max(int(np.ptp(angle) * median(radius_m) / (1.5 * cell_m)), 3)
    step: Ints = ((angle - angle.min()) / (np.ptp(angle) + 1e-9) * steps).astype(int)
    strips = [rows for rows in rows_by(step) if len(rows) >= 3]
    if len(strips) < 3:
        return []
    angles = np.array([angle.min(), *(median(angle[rows]) for rows in strips), angle.max()])
    radii_m = np.pad([median(radius_m[rows]) for rows in strips], 1, "edge")
    fill = np.median([np.ptp(local_m[rows, 2]) for rows in strips]) / length_m
    if fill < 0.8 or not fits(radius_m - np.interp(angle, angles, radii_m), kind):
        return []
    section_m = pole_m + radii_m[:, None] * np.column_stack([np.sin(angles), np.cos(angles)])
    soffit = shapely.simplify(shapely.linestrings(section_m), 0.15 * kind.tolerance_m)
    band = shapely.buffer(soffit, _SHELL_M, single_sided=True, join_style="mitre")
    return [extruded(polygon, placement, length_m) for polygon in without_slivers(band, 0.02, 0.02)]


def _faceted(xyz_m: Floats, placement: Placement, kind: Kind, cell_m: float) -> list[Shape]:
    """A shell where one follows the points. Ribs, and the piers between bays, need a skin instead."""
    shell = _shell(xyz_m, placement, kind, cell_m)
    if is_near(shell, spread(xyz_m, 2000), kind).mean() > _SHELL_SHARE:
        return shell
    return [wrapped(xyz_m, 1.5 * cell_m, 0.4 * kind.tolerance_m)]


def _shell(xyz_m: Floats, placement: Placement, kind: Kind, cell_m: float) -> list[Shape]:
    """The springing is upright, so the plan is stretched with depth until the whole vault has one height over it."""
    level = placed(np.array(placement.origin_m), UP, placement.x_axis)
    local_m = to_local(level, xyz_m)
    low_m, high_m = local_m.min(axis=0), local_m.max(axis=0)
    crown_m, half_m = np.array([*(low_m + high_m)[:2] / 2, high_m[2]]), np.maximum(high_m - low_m, 0.5)[:2] / 2
    local_m -= crown_m
    flat_m = np.column_stack([local_m[:, :2] * (1 - local_m[:, 2:] / half_m), local_m[:, 2]])
    raster = Raster.around(flat_m, cell_m, 4)
    plan = opened(with_small_holes_filled(raster, closed(raster.mask(flat_m), 3), 3.0))
    heights_m, meshes = raster.heights_m(flat_m), []
    for polygon in without_slivers(outline_of(raster, plan), cell_m, 0.3):
        uv_m, faces = triangulated(polygon, raster, (heights_m,), 0.7 * kind.tolerance_m)
        if len(faces):
            z_m = raster.between(heights_m, uv_m)[:, None]
            soffit_m = np.column_stack([uv_m / (1 - z_m / half_m), z_m])
            outwards = np.column_stack([soffit_m[:, :2] / half_m, np.ones(len(z_m))])
            back_m = soffit_m + _SHELL_M * outwards / np.linalg.norm(outwards, axis=1, keepdims=True)
            meshes.append(between(to_site(level, soffit_m + crown_m), to_site(level, back_m + crown_m), faces))
    return list(meshes)
