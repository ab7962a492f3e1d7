"""`hbim demo`."""

from pathlib import Path

from hbim.clouds import scan_from_arrays, write_scan
from hbim.core.errors import HbimError
from hbim.core.files import PathLike
from hbim.core.progress import step
from hbim.pipeline.running import Run, run
from hbim.synthetic.scenes import buildings
from hbim.taxonomy import Taxonomy, hub

_SEED, _SPACING_M = 4, 0.05
_CRS, _PLACE_M = "EPSG:27700", (421_300.0, 233_800.0, 140.0)
_SCAN = "demo_scan.laz"


def demo(output: PathLike = "hbim-demo", *, taxonomy: PathLike | Taxonomy | None = None) -> Run:
    """Generate a scan of buildings, with its true labels in the field `label`, and `run` on it without them.

    >>> demo("hbim-demo").folder / "report.html"
    """
    folder = Path(output)
    if (folder / "site.json").exists() and not (folder / _SCAN).exists():
        raise HbimError(f"{folder} holds a run of another scan, which the demo would replace. Choose another folder.")
    with step("Generating a scan"):
        scene = buildings(_SEED, _SPACING_M)
    scan = scan_from_arrays(scene.xyz_m + _PLACE_M, scene.colour, {"label": scene.concept_ids}, _CRS)
    write_scan(scan, folder / _SCAN, taxonomy=hub())
    return run(folder / _SCAN, folder, taxonomy=taxonomy, name="Demo")
