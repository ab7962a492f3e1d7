"""From one taxonomy to another: a label, a whole table, a scan or a finished run.

`tier` rolls the results up the target's tree. `overrides` is an SSSOM or CSV file whose rows replace hbim's own.
"""

from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from hbim.core.errors import HbimError
from hbim.core.files import PathLike, files_among, refuse_to_replace, staged_folder
from hbim.core.progress import step
from hbim.taxonomy import Answer, Taxonomy, hub, load_taxonomy, map_class
from hbim.taxonomy.mapping import Overrides

if TYPE_CHECKING:
    from hbim.clouds import Scan
    from hbim.clouds.laz_layers import LayeredLaz
    from hbim.core.arrays import Ints

Named = PathLike | Taxonomy


def map_label(
    label: str | int, source: Named, target: Named, *, tier: int | None = None, overrides: PathLike | None = None
) -> Answer:
    """What a class, given by its id, code or name, is in the target.

    >>> [(match.target.code, match.relation) for match in map_label("Pillar", "rw-mapcd", "uniclass").matches]
    [('EF_20_10', 'broader')]
    """
    source, target = load_taxonomy(source), load_taxonomy(target)
    return map_class(source.find(label).id, source, target, tier=tier, overrides=_read(overrides, source, target))


def map_table(
    source: Named,
    target: Named,
    output: PathLike | None = None,
    *,
    tier: int | None = None,
    overrides: PathLike | None = None,
) -> list[Answer]:
    """An answer for every class, also written as SSSOM if an `output` is named.

    >>> map_table("arch", "uniclass", "arch-uniclass.sssom.tsv")  # doctest: +SKIP
    """
    from hbim.taxonomy.sssom import write_sssom

    inputs = files_among(source, target, overrides)
    source, target = load_taxonomy(source), load_taxonomy(target)
    stated = _read(overrides, source, target)
    answers = [map_class(each.id, source, target, tier=tier, overrides=stated) for each in source.classes]
    if output is not None:
        refuse_to_replace(inputs, [Path(output)])
        write_sssom(answers, source, target, Path(output))
    return answers


def map_scan(
    scan: PathLike,
    source: Named | None,
    target: Named,
    output: PathLike,
    *,
    label_field: str | None = None,
    tier: int | None = None,
    overrides: PathLike | None = None,
) -> Path:
    """Write the scan with `class_id` in the target. A warning counts the points that lose detail.

    `source` may be None for a scan that hbim labelled, since that carries its taxonomy.

    >>> map_scan("temple.laz", "rw-mapcd", "uniclass", "ef.laz", label_field="label")  # doctest: +SKIP
    """
    from hbim.clouds.laz_layers import LayeredLaz, NotLayered
    from hbim.taxonomy.points import map_ids, map_labelled_ids

    scan, output = Path(scan), Path(output)
    refuse_to_replace([scan, *files_among(source, target, overrides)], [output])
    stated, target = None if source is None else load_taxonomy(source), load_taxonomy(target)

    def mapped(points: Scan | LayeredLaz) -> Ints:
        known = stated or points.taxonomy
        if known is None:
            raise HbimError(f"{scan} does not say which taxonomy its labels are in. Name it with --from.")
        field, rules = label_field or _label_field(points, known), _read(overrides, known, target)
        ids = points.labels(field, known)
        if field == "class_id" and points.has_field("concept_id"):
            return map_labelled_ids(ids, points.labels("concept_id", hub()), known, target, tier, rules)
        return map_ids(ids, known, target, tier=tier, overrides=rules)

    if output.suffix.casefold() == ".laz" and not output.stem.casefold().endswith(".copc"):
        with suppress(NotLayered):
            layered = LayeredLaz(scan)
            # Setting up the display of progress would be a tenth of the work on a small scan.
            with step(f"Writing {output.name}") if scan.stat().st_size > 50e6 else nullcontext():
                layered.write(output, mapped(layered), target)
            return output
    from hbim.clouds import check_output, read_scan, write_scan

    check_output(output)
    points = read_scan(scan)
    write_scan(points, output, {"class_id": mapped(points)}, taxonomy=target)
    return output


def map_run(
    run: PathLike,
    target: Named,
    output: PathLike,
    *,
    source: Named | None = None,
    tier: int | None = None,
    overrides: PathLike | None = None,
) -> Path:
    """Write a finished run into another folder under the target, without fitting again. GlobalIds stay.

    >>> map_run("church", "uniclass", "church-uniclass")  # doctest: +SKIP
    """
    from hbim.export.attributes import attribute_table, joined, read_attributes, reconciled, with_attributes
    from hbim.export.leftovers import update_settlement_files
    from hbim.export.run_files import ATTRIBUTES, GRAPH, INHERITED, LABELLED, LAYERS, MODEL, REPORT, SITE
    from hbim.export.site_file import read_site, write_site
    from hbim.pipeline.exporting import export
    from hbim.taxonomy.sites import map_site
    from hbim.taxonomy.tables import write_text

    run, output = Path(run), Path(output)
    refuse_to_replace([run], [output])
    if output.suffix.casefold() in (".ifc", ".ttl", ".laz", ".las", ".json"):
        raise HbimError(f"A run is mapped into a folder. For one file, use `hbim export {run} --taxonomy T -o FILE`.")
    site = with_attributes(read_site(run), run)
    own, target = Taxonomy.from_data(site.taxonomy), load_taxonomy(target)
    if source is not None and load_taxonomy(source).classes != own.classes:
        raise HbimError(f"The run {run} was made under the taxonomy {own.name}. Leave out --from.")
    stated = _read(overrides, own, target)
    tables = output / INHERITED, run / ATTRIBUTES, output / ATTRIBUTES
    before, given, kept = (read_attributes(path, site)[0] if path.exists() else {} for path in tables)
    known = reconciled(before, given, kept) if kept else given  # The user may have recorded things in either folder.
    site = joined(site, known) if known else site
    with staged_folder(output) as staged:
        write_site(map_site(site, target, tier=tier, overrides=stated), staged / SITE)
        if (run / LABELLED).exists():
            map_scan(
                run / LABELLED, own, target, staged / LABELLED, label_field="class_id", tier=tier, overrides=overrides
            )
        for name in (MODEL, GRAPH, REPORT):
            export(staged, staged / name)
        for name, layer in LAYERS.items() if site.settlement else ():
            export(staged, staged / name, layer=layer)
        for name, table in {ATTRIBUTES: known, INHERITED: given}.items() if known else ():
            write_text(attribute_table(site, table), staged / name)
    update_settlement_files(output, site.settlement is not None)
    return output


def _read(overrides: PathLike | None, source: Taxonomy, target: Taxonomy) -> Overrides | None:
    if overrides is None:
        return None
    from hbim.taxonomy.sssom import read_overrides

    return read_overrides(Path(overrides), source, target)


def _label_field(scan: Scan | LayeredLaz, source: Taxonomy) -> str:
    """The usual field, but not a `class_id` that the file says is in some other taxonomy."""
    is_other = scan.taxonomy is not None and scan.taxonomy.classes != source.classes
    if scan.has_field("class_id") and scan.taxonomy is not None and not is_other:
        return "class_id"
    usual = [name for name in source.usual_fields if scan.has_field(name) and not (is_other and name == "class_id")]
    if not usual and scan.taxonomy and is_other:
        raise HbimError(
            f"The class_id of {scan.name} is in {scan.taxonomy.name}, not {source.name}. "
            "Leave out --from, or name another field with --label-field."
        )
    return usual[0] if usual else source.usual_fields[-1]
