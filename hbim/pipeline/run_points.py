"""A finished run's points, for the exports that show them."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from hbim.core import spill
from hbim.core.arrays import Array
from hbim.core.cloud import Cloud
from hbim.core.errors import HbimError
from hbim.core.site import Site
from hbim.export.points import point_chunks, up_axis
from hbim.export.run_files import LABELLED
from hbim.taxonomy import Taxonomy, concept
from hbim.taxonomy.points import map_labelled_ids


def chunks_of(site: Site, original: Site, folder: Path) -> Iterator[Array]:
    """The points of the run that made `original`, with their classes in the taxonomy of `site`."""
    was, now = Taxonomy.from_data(original.taxonomy), Taxonomy.from_data(site.taxonomy)
    for chunk in point_chunks(folder / LABELLED, original):
        if site is not original:
            chunk["class_id"] = map_labelled_ids(chunk["class_id"], chunk["concept_id"], was, now, warn=False)
        yield chunk


def fabric_cloud(site: Site, folder: Path) -> Cloud:
    """In the site's frame, all but the points of plants, vehicles, people and noise, which would hide the fabric."""
    from hbim.clouds import ReadOptions, read_scan

    if not (folder / LABELLED).exists():
        raise HbimError(f"The picture is made from the run's points, and {folder / LABELLED} is missing. Put it back.")
    units = f"{site.frame.plan_unit_m!r},{site.frame.height_unit_m!r}"
    scan = read_scan([folder / LABELLED], ReadOptions(units=units, up=up_axis(site)))
    cloud, taxonomy = scan.cloud(), Taxonomy.from_data(site.taxonomy)
    shift_m = np.subtract(cloud.frame.origin_m, site.frame.origin_m).astype(np.float32)
    cloud = replace(cloud, xyz_m=spill.mapped(lambda xyz_m: xyz_m + shift_m, cloud.xyz_m), frame=site.frame)
    hiding = [each.id for each in taxonomy.classes if concept(taxonomy.concept_id(each.id)).shape in ("plant", "none")]
    return cloud.take(spill.mapped(lambda ids: ~np.isin(ids, hiding), scan.labels("class_id", taxonomy)))
