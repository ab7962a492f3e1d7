"""Scans to and from numpy arrays and open3d clouds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hbim.clouds.merging import merged
from hbim.clouds.names import AXES, COLOURS, NORMALS
from hbim.clouds.options import ReadOptions
from hbim.clouds.part import part_from_columns
from hbim.clouds.scan import Scan
from hbim.core.errors import HbimError


def scan_from_arrays(
    xyz: ArrayLike,
    colour: ArrayLike | None = None,
    fields: Mapping[str, ArrayLike] | None = None,
    crs: str | None = None,
    *,
    units: str | float | None = None,
    up: str | None = None,
) -> Scan:
    """A scan of (n, 3) coordinates. `colour` is (n, 3), up to 1.0, 255 or 65535. Rows with NaN are left out.

    `Scan.xyz`, `Scan.colour` and `Scan.field` give the arrays back.
    """
    columns = {name: np.asarray(values) for name, values in (fields or {}).items()}
    for names, values in ((AXES, np.asarray(xyz, np.float64)), (COLOURS, colour)):
        if values is not None:
            if np.ndim(values) != 2 or np.shape(values)[1] != 3:
                raise HbimError(f"Give {', '.join(names)} as an array of shape (n, 3), not {np.shape(values)}.")
            columns |= dict(zip(names, np.asarray(values).T))
    for name, values in columns.items():
        if values.shape[:1] != columns["x"].shape:
            raise HbimError(f"The field {name!r} has shape {values.shape} for {len(columns['x']):,} points.")
    if not len(part := part_from_columns(None, columns)):
        raise HbimError("The array holds no valid points. Give at least one row of finite coordinates.")
    return merged([part], ReadOptions(units, up, crs))


def scan_from_open3d(cloud: Any, crs: str | None = None) -> Scan:
    """A scan of an `open3d.geometry.PointCloud`, or of a tensor cloud with all its attributes."""
    if hasattr(cloud, "point"):
        arrays = {name: values.cpu().numpy() for name, values in cloud.point.items()}
    else:
        given = {"positions": cloud.points, "colors": cloud.colors, "normals": cloud.normals}
        arrays = {name: np.asarray(values) for name, values in given.items() if len(values)}
    xyz, colour = arrays.pop("positions", np.empty((0, 3))), arrays.pop("colors", None)
    normals = dict(zip(NORMALS, arrays.pop("normals").T)) if "normals" in arrays else {}
    fields = {name: values[:, 0] if values.shape[1:] == (1,) else values for name, values in arrays.items()}
    return scan_from_arrays(xyz, colour, normals | fields, crs)


def scan_to_open3d(scan: Scan) -> Any:
    """An `open3d.geometry.PointCloud` in the scan's own coordinates, with its colours and normals."""
    try:
        import open3d
    except ImportError as error:
        raise HbimError(f"open3d cannot be loaded ({error}). In hbim's folder, run: pip install '.[open3d]'") from error
    vectors = open3d.utility.Vector3dVector
    cloud = open3d.geometry.PointCloud(vectors(scan.xyz()))
    if (colour := scan.colour()) is not None:
        cloud.colors = vectors(colour / 255)
    if all(map(scan.has_field, NORMALS)):
        cloud.normals = vectors(np.stack([scan.field(name) for name in NORMALS], axis=1, dtype=np.float64))
    return cloud
