"""Any IFC file against its schema, Revit's import rules, an IDS file and a scan."""

import logging
import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from ifcopenshell.util.element import get_pset

from hbim.checking.accuracy import stated_tolerance_m
from hbim.checking.comparison import Comparison, ElementFit, compare
from hbim.checking.position import MapConversion, map_conversion
from hbim.checking.reading import Model, read_ifc
from hbim.checking.revit import Subject, check_revit_rules
from hbim.checking.validity import OUR_IDS, check_ids, check_schema, read_ids
from hbim.checking.verdict import Verdict
from hbim.clouds import ReadOptions, Scan, check_output, read_scan, scan_from_arrays, write_scan
from hbim.clouds.labels import taxonomy_of
from hbim.core import spill
from hbim.core.arrays import Ints
from hbim.core.errors import HbimError
from hbim.core.files import PathLike, as_paths, refuse_to_replace
from hbim.core.progress import step
from hbim.export.crs import describe_crs
from hbim.export.run_files import MODEL
from hbim.taxonomy import Taxonomy, hub, load_taxonomy, to_concepts


@dataclass(frozen=True, slots=True)
class CheckResult:
    """`comparison` is None without a scan. Distance from the scan is stated, and fails no rule."""

    model: str
    schema: str
    rules: tuple[Verdict, ...]
    comparison: Comparison | None = None

    @property
    def passed(self) -> bool:
        return all(rule.passed for rule in self.rules)

    @property
    def elements(self) -> tuple[ElementFit, ...]:
        return self.comparison.elements if self.comparison else ()

    def to_data(self) -> dict[str, Any]:
        """The result as JSON data."""
        data = {"model": self.model, "schema": self.schema, "passed": self.passed, "valid": self.rules[0].passed}
        data["rules"] = [{"passed": rule.passed} | asdict(rule) for rule in self.rules]
        if found := self.comparison:
            figures = "tolerance_m", "reach_m", "within_tolerance", "built_within_tolerance", "missed_share"
            data |= {name: getattr(found, name) for name in figures}
            data |= {"elements": list(map(asdict, found.elements)), "missed": list(map(asdict, found.missed))}
        return data


def check(
    model: PathLike,
    scans: PathLike | Iterable[PathLike] = (),
    *,
    output: PathLike | None = None,
    ids: PathLike | None = None,
    previous: PathLike | None = None,
    express_rules: bool = True,
    tolerance_m: float | None = None,
    reach_m: float | None = None,
    label_field: str | None = None,
    taxonomy: PathLike | Taxonomy | None = None,
    options: ReadOptions | None = None,
) -> CheckResult:
    """Check an IFC file and, given scans, measure each of its elements against them.

    `ids` is an IDS file, or "hbim" for hbim's own, which is the default for the files that hbim wrote. `previous` is
    an earlier export whose GlobalIds should have lasted. `output` gets the scan coloured by deviation. `tolerance_m`
    is by default the one that hbim made the model to, or else 0.05. Points further than `reach_m` (five times the
    tolerance) from every element are missed fabric, so no deviation is larger.

    >>> result = check("out/model.ifc", "church.laz")  # doctest: +SKIP
    >>> result.passed, max(element.p95_m or 0 for element in result.elements)  # doctest: +SKIP
    """
    path, scans, options = Path(model), as_paths(scans), options or ReadOptions()
    path = path / MODEL if path.is_dir() else path  # A run's folder stands for its model.
    if not scans and (output or label_field or taxonomy):
        raise HbimError(
            "--output, --label-field and --taxonomy are about a scan, and none is named. Add it after the model."
        )
    if output:
        check_output(output)
        refuse_to_replace([path, *scans], [Path(output)])
    subject = Subject(read_ifc(path), None if previous is None else Subject(read_ifc(previous)))
    is_ours = str(subject.model.header.file_name.originating_system).startswith("hbim ")
    settings = _settings(subject.model) if is_ours and scans else {}
    tolerance_m = stated_tolerance_m(settings) if tolerance_m is None else tolerance_m
    reach_m = 5 * tolerance_m if reach_m is None else reach_m
    if not 0 < tolerance_m <= reach_m < math.inf:
        raise HbimError(
            f"--tolerance ({tolerance_m:g}) must be above 0, and --reach ({reach_m:g}) no less than it. "
            "Give both in metres, as in 0.05."
        )
    own_ids = str(ids) == "hbim" or (ids is None and is_ours)
    specifications = read_ids(OUR_IDS) if own_ids else None if ids is None else read_ids(Path(ids))
    comparison = None
    if scans:  # First, so that a mistake about the scan is told before the long checks.
        scan = read_scan(scans, options)
        if (stated := _as_in_the_run(settings, scan, options)) != options:
            scan = read_scan(scans, stated)
        if output:
            refuse_to_replace(scan.paths, [Path(output)])
        comparison = _compare(subject, scan, _concept_ids(scan, label_field, taxonomy), tolerance_m, reach_m)
        if output:
            fields = {
                "deviation_m": comparison.matches.deviation_m,
                "element_id": spill.mapped(lambda part: (part + 1).astype(np.uint32), comparison.matches.part),
            }
            write_scan(
                scan_from_arrays(scan.xyz(), comparison.colours(), fields, scan.crs.to_wkt() if scan.crs else None),
                output,
            )
    with step("Checking the Revit rules"):
        rules = check_revit_rules(subject)
    if specifications:
        with step("Checking the IDS"):
            rules += check_ids(subject.model, specifications)
    with step("Checking the schema"):
        rules.insert(0, check_schema(path, express_rules))
    return CheckResult(str(path), subject.model.schema_identifier, tuple(rules), comparison)


def _settings(model: Model) -> Mapping[str, Any]:
    """Those of the run that made the model."""
    return next((get_pset(site, "hbim_Settings") for site in model.by_type("IfcSite")), None) or {}


def _as_in_the_run(settings: Mapping[str, Any], scan: Scan, options: ReadOptions) -> ReadOptions:
    """A scan that states no unit or up axis is read as it was when hbim made the model."""
    if options.up is None and settings.get("up"):
        options = replace(options, up=str(settings["up"]))
    if options.units is None and scan.crs is None and settings.get("units"):
        options = replace(options, units=str(settings["units"]))
    return options


def _concept_ids(scan: Scan, label_field: str | None, taxonomy: PathLike | Taxonomy | None) -> Ints | None:
    """From the named field, or else from the one that `hbim run` writes."""
    if label_field is None and taxonomy is None:
        return scan.labels("concept_id", hub()) if scan.has_field("concept_id") else None
    field = label_field or "class_id"
    classes = load_taxonomy(taxonomy or taxonomy_of(scan, field))
    return to_concepts(scan.labels(field, classes), classes)


def _compare(subject: Subject, scan: Scan, concept_ids: Ints | None, tolerance_m: float, reach_m: float) -> Comparison:
    cloud, conversion = scan.cloud(), map_conversion(subject.model) or MapConversion()
    codes = [str(code) for code in (conversion.crs, describe_crs(cloud.frame).code)]
    if all(code.startswith("EPSG:") for code in codes) and codes[0] != codes[1]:
        logging.getLogger(__name__).warning("The model is in %s and the scan in %s; neither is transformed.", *codes)
    with step("Measuring the elements against the scan"):
        return compare(subject.parts, conversion, cloud, concept_ids, tolerance_m, reach_m)
