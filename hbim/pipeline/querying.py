"""Ask questions of a run, a graph file or anyone's IFC."""

from pathlib import Path

from hbim.core.errors import HbimError
from hbim.core.files import PathLike, refuse_to_replace
from hbim.export.run_files import ATTRIBUTES, LABELLED, RECIPE, SITE
from hbim.query.catalogue import query_text
from hbim.query.results import Result
from hbim.query.sources import Source
from hbim.query.sparql import run_query
from hbim.query.syntax import check_syntax
from hbim.taxonomy.tables import write_text

_TEXT_FORMATS = {".csv": "csv", ".json": "json", ".ttl": "turtle", ".txt": "table"}


def query(source: PathLike, sparql: str | Path, *, output: PathLike | None = None) -> Result:
    """Answer `sparql`, which is a query, a query's file, or the name of one that comes with hbim.

    An `output` ending in .csv, .json, .ttl or .txt gets the answer. One ending in .ifc gets the elements that the
    answer names, and one ending in .laz or .las gets their points.

    >>> query("church", "SELECT (COUNT(?wall) AS ?n) { ?wall a hbim:Wall }").records()  # doctest: +SKIP
    [{'n': 14}]
    >>> query("church", "leaning", output="leaning.ifc")  # doctest: +SKIP
    """
    found, text = Source.at(Path(source)), query_text(sparql)
    if output is not None:
        _check_output(found, Path(output))
        refuse_to_replace([Path(sparql)] if text != sparql else [], [Path(output)])
    check_syntax(text)
    result = run_query(found.load(text), text)
    if output is not None:
        _write(found, result, Path(output))
    return result


def _check_output(source: Source, path: Path) -> None:
    offered = [*_TEXT_FORMATS, *[".ifc"] * bool(source.model), *[".laz", ".las"] * bool(source.run)]
    if path.suffix.casefold() not in offered:
        why = (
            "" if source.run else " An IFC subset needs a run's folder or an IFC file, and points need a run's folder."
        )
        raise HbimError(f"An answer cannot be written as {path.name}: use one of {', '.join(offered)}.{why}")
    beside = [source.run / name for name in (LABELLED, SITE, RECIPE, ATTRIBUTES)] if source.run else []
    refuse_to_replace([source.graph, source.model or source.graph, *beside], [path])
    if source.run and path.exists():
        from hbim.export.site_file import read_site

        if path.name in read_site(source.run).provenance.scans:
            raise HbimError(f"{path} is named like the scan that this run was made from. Choose another name.")


def _write(source: Source, result: Result, path: Path) -> None:
    suffix = path.suffix.casefold()
    if suffix in _TEXT_FORMATS:
        write_text(result.as_text(_TEXT_FORMATS[suffix]), path)
        return
    from hbim.query import subsets

    if suffix == ".ifc" and source.model:
        subsets.write_model(source.model, result.global_ids(), path)
    elif source.run:
        subsets.write_points(source.run, result.global_ids(), path)
