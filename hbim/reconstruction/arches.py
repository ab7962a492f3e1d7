"""Arches: the ring as it is seen from the front, extruded through its depth."""

import numpy as np

from hbim.core.shapes import Shape
from hbim.geometry.groups import quantile, spread
from hbim.geometry.outlines import extruded, offset, outline_of, without_slivers
from hbim.geometry.rasters import Raster, closed
from hbim.geometry.solids import axes_of, to_local, to_site
from hbim.reconstruction.drafts import UP, WITHIN_SHARE, Draft, is_near, measured, placed
from hbim.reconstruction.evidence import Cluster, Evidence, Kind
from hbim.reconstruction.objects import as_found, upright_box


def fit_arches(evidence: Evidence, kind: Kind) -> list[Draft]:
    """One draft for each arch or arcade."""
    return [
        _arch(evidence, cluster) for cluster in evidence.clusters(kind, 0.1, 1.0 if evidence.is_predicted else 0.15)
    ]


def _arch(evidence: Evidence, cluster: Cluster) -> Draft:
    placement = placed(cluster.xyz_m[0], axes_of(upright_box(cluster.xyz_m).placement)[1])
    local_m = to_local(placement, cluster.xyz_m)
    low_m, high_m = quantile(local_m, 0.002, 0.998)
    raster = Raster.around(local_m, 1.2 * evidence.grain_m)
    placement, depth_m = (
        placed(to_site(placement, UP * low_m[2]), np.array(placement.z_axis)),
        max(high_m[2] - low_m[2], 0.02),
    )
    # The cells at its edges are on average only part covered.
    ring = without_slivers(
        offset(outline_of(raster, closed(raster.mask(local_m), 2)), -0.3 * raster.cell_m), 0.005, 0.01
    )
    shapes: list[Shape] = [extruded(polygon, placement, depth_m) for polygon in ring]
    is_plain = is_near(shapes, spread(cluster.xyz_m, 2000), cluster.kind).mean() >= WITHIN_SHARE
    draft = Draft(cluster.kind, shapes, points=cluster.points) if is_plain else as_found(evidence, cluster)
    draft.dimensions = measured(span_m=high_m[0] - low_m[0], rise_m=high_m[1] - low_m[1], depth_m=depth_m)
    return draft
