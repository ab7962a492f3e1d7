"""Doors and windows as solids: a frame, what closes it, any leaves that stand open, and the void in the wall."""

from collections import defaultdict

import numpy as np
import shapely

from hbim.core.arrays import Floats, Mask
from hbim.core.shapes import Extrusion, Placement, Shape
from hbim.geometry.clusters import connected_clusters
from hbim.geometry.groups import median, quantile, rows_by
from hbim.geometry.outlines import extruded, offset, without_slivers
from hbim.geometry.rasters import Raster, closed, without_holes
from hbim.geometry.solids import mesh_of, to_site, volume_m3
from hbim.reconstruction.drafts import Draft, assumed, measured, vector
from hbim.reconstruction.evidence import Evidence, Kind
from hbim.reconstruction.hosting import Opening, is_in_wall
from hbim.reconstruction.objects import upright_box

_FRAME_M, _LEAF_M, _GLASS_M = 0.06, 0.04, 0.01
_OVERCUT_M = 0.2  # A void reaches past the wall's faces and edges, so that the cut leaves no skin.


def fit_joinery(evidence: Evidence, openings: list[Opening]) -> list[Draft]:
    """A draft for each opening whose wall has one. The wall's area becomes net of it."""
    drafts, voids_of = [], defaultdict[Draft, list[Extrusion]](list)
    for opening in openings:
        if opening.kind and (host := opening.plate.draft):
            drafts.append(draft := _joinery(evidence, opening, opening.kind))
            host.dimensions |= measured(area_m2=host.dimensions["area_m2"].value - opening.profile.polygon.area)
            if draft.opening and len(host.shapes) > 1:
                voids_of[host].append(draft.opening)
    # IfcOpenShell keeps a solid that the voids would remove entirely.
    for host, voids in voids_of.items():
        host.shapes = [
            shape for shape in host.shapes if not _is_small(shape) or volume_m3(mesh_of([shape], voids)) > 1e-3
        ]
    return drafts


def _is_small(shape: Shape) -> bool:
    return bool(
        np.ptp(shape.outline_m if isinstance(shape, Extrusion) else mesh_of([shape]).vertices_m, axis=0).max() < 4
    )


def _joinery(evidence: Evidence, opening: Opening, kind: Kind) -> Draft:
    plate, profile = opening.plate, opening.profile
    wall_m, (width_m, height_m) = plate.depth_at_m((profile.low_m + profile.high_m) / 2), profile.high_m - profile.low_m
    is_inside = shapely.contains_xy(offset(profile.polygon, 0.02), *opening.local_m[:, :2].T)
    leaves, set_m = (
        _open_leaves(evidence, opening, is_inside) if kind.shape == "door" else ([], np.ones(len(is_inside), bool))
    )
    set_m = opening.local_m[set_m & is_inside & is_in_wall(plate, opening.local_m)]
    is_seen = len(set_m) * evidence.grain_m**2 > 0.05 * width_m * height_m and np.ptp(set_m[:, 1]) > 0.6 * height_m
    front_m, back_m = quantile(set_m[:, 2], 0.03, 0.97) if is_seen else (wall_m / 2, wall_m / 2)
    middle_m, depth_m = (front_m + back_m) / 2, max(back_m - front_m, _FRAME_M)

    def frame_at(w_m: float) -> Placement:
        origin_m = to_site(plate.placement, np.array([*profile.low_m, w_m]))
        return Placement(vector(origin_m), plate.placement.x_axis, plate.placement.z_axis)

    outer = shapely.Polygon(profile.ring_m - profile.low_m)
    inner = offset(outer, -_FRAME_M)
    if kind.shape == "door" and profile.form != "round":  # A door's frame has no sill.
        inner = inner | shapely.box(_FRAME_M, -0.1, width_m - _FRAME_M, 2 * _FRAME_M)
    placement = frame_at(middle_m - depth_m / 2)
    shapes: list[Shape] = [extruded(polygon, placement, depth_m) for polygon in without_slivers(outer - inner, 0.02)]
    is_closed = kind.shape == "window" or _covered_m2(set_m, evidence.cell_m) > 0.6 * outer.area
    if is_closed:
        panel_m = _LEAF_M if kind.shape == "door" else _GLASS_M
        in_panel_m = set_m[shapely.contains_xy(offset(inner, -0.05), *(set_m[:, :2] - profile.low_m).T), 2]
        at_m = np.mean(quantile(in_panel_m, 0.3, 0.7)) if is_seen and len(in_panel_m) > 10 else middle_m
        shapes += [
            extruded(polygon, frame_at(at_m - panel_m / 2), panel_m) for polygon in without_slivers(outer & inner, 0.02)
        ]
    draft = Draft(kind, shapes + leaves, points=opening.points, host=plate.draft, placement=placement)
    draft.opening = Extrusion(frame_at(-_OVERCUT_M), _void_m(opening) - profile.low_m, plate.deepest_m + 2 * _OVERCUT_M)
    draft.dimensions = measured(width_m=width_m, height_m=height_m, area_m2=outer.area)
    draft.dimensions["depth_m"] = assumed(depth_m, is_seen)
    draft.attributes = {"form": profile.form, "found_from": "labels" if len(opening.points) else "a hole in the wall"}
    draft.is_external = plate.draft.is_external if plate.draft else None
    if not leaves:
        draft.form, draft.sizes_m = f"{profile.form} {is_closed}", (width_m, height_m, depth_m, profile.rise_m / 2)
    return draft


def _covered_m2(local_m: Floats, cell_m: float) -> float:
    """The area that the points span, with panes between glazing bars counted in."""
    if len(local_m) == 0:
        return 0.0
    raster = Raster.around(local_m, cell_m)
    return np.count_nonzero(without_holes(closed(raster.mask(local_m)))) * raster.cell_m**2


def _void_m(opening: Opening) -> Floats:
    """The profile, stretched past any edge of the wall with which it is flush."""
    ring_m, low_m, high_m = opening.profile.ring_m, opening.profile.low_m, opening.profile.high_m
    for axis in (0, 1):
        for edge_m, way in ((low_m[axis], -1), (high_m[axis], 1)):
            probes_m = np.linspace(low_m, high_m, 5)[1:-1]
            probes_m[:, axis] = edge_m + 0.05 * way
            is_on_edge = np.abs(ring_m[:, axis] - edge_m) < 1e-6
            if is_on_edge.sum() > 1 and not shapely.contains_xy(opening.plate.outline, *probes_m.T).any():
                ring_m[is_on_edge, axis] += 0.1 * way
    return ring_m


def _open_leaves(evidence: Evidence, opening: Opening, is_inside: Mask) -> tuple[list[Shape], Mask]:
    """Leaves that stand at an angle to the wall or folded back against it, and which of the points are not theirs."""
    local_m, is_left = opening.local_m, np.ones(len(opening.local_m), bool)
    leaves: list[Shape] = []
    if len(local_m) < 50:
        return leaves, is_left
    # Closed leaves and frames crowd at one depth; open ones run away from it.
    depths, counts = np.unique(local_m[:, 2] // 0.1, return_counts=True)
    is_crowded = counts.max() > 2 * median(counts) or len(counts) < 4
    rows = np.flatnonzero(
        ~is_inside | (np.abs(local_m[:, 2] - (depths[counts.argmax()] + 0.5) * 0.1) > 0.15 * is_crowded)
    )
    for members in rows_by(connected_clusters(local_m[rows], 3 * evidence.grain_m)) if len(rows) else ():
        if len(members) * evidence.grain_m**2 > 0.4:
            box = upright_box(to_site(opening.plate.placement, local_m[rows[members]]), _LEAF_M)
            length_m, thickness_m = np.ptp(box.outline_m, axis=0)
            is_turned = abs(np.dot(box.placement.x_axis, opening.plate.placement.z_axis)) > 0.25
            if (
                (is_turned or is_inside[rows[members]].mean() < 0.3)
                and length_m > 0.4
                and thickness_m < 0.2
                and box.depth_m > 1.2
            ):
                leaves.append(box)
                is_left[rows[members]] = False
    return leaves, is_left
