"""Fill the report's template."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from hbim.checking.accuracy import LOA_BANDS_M, LOA_COLOURS, loa
from hbim.core.arrays import Ints
from hbim.core.cloud import Cloud
from hbim.core.files import PathLike, staged_file
from hbim.core.site import Site
from hbim.core.threads import thread_map
from hbim.export.crs import describe_crs
from hbim.export.drawings.views import survey_height
from hbim.export.report import figures
from hbim.export.report.map import map_of
from hbim.export.report.tables import groups_of, labelled_points, median
from hbim.export.scene import scene_of
from hbim.taxonomy import Taxonomy, concept

_LISTED = 8
_NOTABLE_LEAN_DEG = 0.5


def write_report(
    site: Site,
    path: PathLike,
    cloud: Cloud | None = None,
    class_ids: Ints | None = None,
    element_of_point: Ints | None = None,
) -> None:
    """Write the report as one file. The cloud is in the site's frame; pictures that lack their points are left out."""
    taxonomy, scene = Taxonomy.from_data(site.taxonomy), scene_of(site)
    jobs: list[Callable[[], dict[str, Any]]] = []
    if site.elements or cloud is not None:
        camera = figures.camera_for(scene, cloud)
    if site.elements:
        jobs.append(lambda: {"map": map_of(site)} if site.settlement else {"plans": figures.plans(scene)})
        jobs.append(lambda: figures.model_pictures(scene, camera, taxonomy))
    if cloud is not None:
        jobs.insert(1, lambda: figures.scan_pictures(cloud, camera, taxonomy, class_ids, element_of_point))
    drawn = {name: figure for part in thread_map(lambda job: job(), jobs) for name, figure in part.items()}
    built = [element for element in site.elements if concept(element.concept_id).shape not in ("plant", "surface")]
    measured = [element for element in built if element.survey.p95_m is not None]
    leaning = [element for element in site.elements if abs(element.survey.lean_deg or 0) >= _NOTABLE_LEAN_DEG]
    storeys = [(building, storey) for building in site.buildings for storey in building.storeys]
    page = _environment().get_template("report.html.jinja")
    text = page.render(
        site=site,
        taxonomy=taxonomy,
        crs=describe_crs(site.frame),
        drawn=drawn,
        groups=groups_of(site, taxonomy),
        labelled=labelled_points(site, taxonomy),
        storeys=storeys,
        storey_names={storey.global_id: storey.name for _, storey in storeys},
        rooms=[room for _, storey in storeys for room in storey.spaces],
        typical_m=median([element.survey.p95_m or 0.0 for element in measured]),
        furthest=sorted(measured, key=lambda element: -(element.survey.p95_m or 0))[:_LISTED],
        leaning=sorted(leaning, key=lambda element: -abs(element.survey.lean_deg or 0))[:_LISTED],
        height=lambda z_m: survey_height(site, z_m),
        bands=LOA_BANDS_M,
        band_colours=LOA_COLOURS,
    )
    with staged_file(Path(path)) as staged:
        staged.write_text(text, encoding="utf-8")


def _number(value: float, digits: int = 0) -> str:
    return f"{value:,.{digits}f}"


def _environment() -> Environment:
    """Everything is escaped; the template marks only our own SVG as safe."""
    loader = FileSystemLoader(Path(__file__).parent)
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters |= {
        "loa": loa,
        "number": _number,
        "mm": lambda size_m: "–" if size_m is None else f"{size_m * 1000:.{int(size_m < 0.00995)}f}",
        "percent": lambda share: "–" if share is None else f"{share:.0%}" if not 0.995 <= share < 1 else ">99%",
        "hex": lambda colour: f"#{bytes(colour).hex()}",
        "words": lambda key: key.removesuffix("_m").removesuffix("_m2").removesuffix("_m3").replace("_", " "),
    }
    return environment
