"""Fill the report's template."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hbim.checking.accuracy import LOA_BANDS_M, LOA_COLOURS, deviation_colours, loa, tolerance_of
from hbim.core.arrays import Ints
from hbim.core.cloud import Cloud
from hbim.core.files import PathLike, staged_file
from hbim.core.memory import give_back
from hbim.core.site import Site
from hbim.core.threads import side_by_side
from hbim.export.classes import class_colour, class_name, is_built
from hbim.export.crs import describe_crs
from hbim.export.drawings.views import survey_height
from hbim.export.report import figures, sheets
from hbim.export.report.deviation import SPAN
from hbim.export.report.map import map_of
from hbim.export.report.tables import groups_of, labelled_points, median
from hbim.export.scene import Scene, scene_of
from hbim.export.templates import render
from hbim.export.tolerances import compliance_by_class, has_shells
from hbim.geometry.density import sample_rows, spacing_m
from hbim.taxonomy import Taxonomy

SHOWN_POINTS = 3_000_000  # Several to a pixel.
_LISTED = 8
_NOTABLE_LEAN_DEG = 0.5
_LARGE_FACES = 1_000_000
_FILTERS: dict[str, Callable[..., Any]] = {
    "loa": loa,
    "number": lambda value, digits=0: f"{value:,.{digits}f}",
    "mm": lambda size_m: (
        "–" if size_m is None else f"{size_m * 1000:z.{int(abs(size_m) < 0.00995)}f}".replace("-", "−")
    ),
    "percent": lambda share: (
        "–" if share is None else ">99%" if 0.995 <= share < 1 else "<1%" if 0 < share <= 0.005 else f"{share:.0%}"
    ),
    "hex": lambda colour: f"#{bytes(colour).hex()}",
    "words": lambda key: key.removesuffix("_m").removesuffix("_m2").removesuffix("_m3").replace("_", " "),
    "css": lambda text: "".join(f"\\{ord(letter):06x}" for letter in text),
}


def write_report(
    site: Site,
    path: PathLike,
    cloud: Cloud | None = None,
    class_ids: Ints | None = None,
    element_of_point: Ints | None = None,
) -> None:
    """Write the report as one file. Pictures that lack their points are left out.

    The cloud is in the site's frame, and may be a random sample of the scan: every count comes from the site.
    """
    taxonomy, scene = Taxonomy.from_data(site.taxonomy), scene_of(site)
    tolerance_m = tolerance_of(site)
    points = None if cloud is None or not len(cloud) else _shown(cloud, class_ids, element_of_point)
    built = [element for element in site.elements if is_built(element)]
    measured = [element for element in built if element.survey.p95_m is not None]
    covered = [element for element in built if element.survey.coverage is not None]
    leaning = [element for element in site.elements if abs(element.survey.lean_deg or 0) >= _NOTABLE_LEAN_DEG]
    storeys = [(building, storey) for building in site.buildings for storey in building.storeys]
    text = render(
        Path(__file__).with_name("report.html.jinja"),
        _FILTERS,
        site=site,
        taxonomy=taxonomy,
        crs=describe_crs(site.frame),
        drawn=_drawn(scene, points, taxonomy, tolerance_m),
        groups=groups_of(site, taxonomy),
        classes={class_name(taxonomy, element): class_colour(taxonomy, element) for element in site.elements},
        labelled=labelled_points(site, taxonomy),
        storeys=storeys,
        storey_names={storey.global_id: storey.name for _, storey in storeys},
        rooms=[room for _, storey in storeys for room in storey.spaces if not room.is_external],
        typical_m=median([element.survey.p95_m or 0.0 for element in measured]),
        furthest=sorted(measured, key=lambda element: -(element.survey.p95_m or 0))[:_LISTED],
        leaning=sorted(leaning, key=lambda element: -abs(element.survey.lean_deg or 0))[:_LISTED],
        least_seen=sorted(covered, key=lambda element: element.survey.coverage or 0)[:_LISTED],
        height=lambda z_m: survey_height(site, z_m),
        tolerance_m=tolerance_m,
        compliance=compliance_by_class(site),
        has_shells=has_shells(site),
        span=SPAN,
        ramp=deviation_colours(np.array([-1, 0, 1])).tolist(),
        reach_m=points and figures.unseen_reach_m(points),
        marks={"unmodelled": figures.UNMODELLED, "unseen": figures.UNSEEN},
        bands=LOA_BANDS_M,
        band_colours=LOA_COLOURS,
    )
    with staged_file(Path(path)) as staged:
        staged.write_text(text, encoding="utf-8")


def _shown(cloud: Cloud, class_ids: Ints | None, elements: Ints | None) -> figures.Points:
    rows = sample_rows(np.arange(len(cloud)), SHOWN_POINTS) if len(cloud) > SHOWN_POINTS else slice(None)
    cloud = Cloud(cloud.xyz_m, cloud.frame, cloud.colour, cloud.intensity if cloud.colour is None else None).take(rows)
    class_ids, elements = (None if values is None else values[rows] for values in (class_ids, elements))
    return figures.Points(cloud, spacing_m(cloud.xyz_m), class_ids, elements)


def _drawn(scene: Scene, points: figures.Points | None, taxonomy: Taxonomy, tolerance_m: float) -> dict[str, Any]:
    """Every figure by name, made on all cores, the longest jobs first."""
    site, has_model = scene.site, len(scene.mesh.faces) > 0
    if not has_model and not points:
        return {}
    cameras, jobs = figures.cameras_for(scene, points.cloud if points else None), list[Callable[[], dict[str, Any]]]()
    if has_model and points and points.elements is not None:
        jobs.append(partial(figures.deviation_figures, scene, points, cameras, taxonomy, tolerance_m))
    if has_model:
        jobs.append(partial(sheets.drawings, scene))
        jobs.append(partial(figures.model_pictures, scene, points, cameras, taxonomy))
    if points:
        jobs.append(partial(figures.scan_pictures, scene, points, cameras, taxonomy))
    if site.settlement:
        jobs.append(lambda: {"map": map_of(site)})
    if len(scene.mesh.faces) < _LARGE_FACES:
        return {name: figure for part in side_by_side(*jobs) for name, figure in part.items()}
    drawn: dict[str, Any] = {}
    for job in jobs:  # Each makes a copy of the model, and there may not be room for several.
        give_back()
        drawn |= job()
    return drawn
