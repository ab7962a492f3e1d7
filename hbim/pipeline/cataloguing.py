"""List, show, check and convert taxonomies."""

import json
from dataclasses import dataclass
from pathlib import Path

from hbim.core.errors import HbimError
from hbim.core.files import PathLike, files_among, refuse_to_replace
from hbim.taxonomy import Taxonomy, built_in_names, load_taxonomy, review
from hbim.taxonomy.building import FaultyTaxonomy
from hbim.taxonomy.loading import built_in_called, read_taxonomy
from hbim.taxonomy.tables import write_text


@dataclass(frozen=True, slots=True)
class Findings:
    """`faults` stop a taxonomy from loading. An `unmatched` class loads, but is exported as a proxy."""

    faults: tuple[str, ...] = ()
    unmatched: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def list_taxonomies() -> list[Taxonomy]:
    """The built-in taxonomies, the hub first.

    >>> [each.name for each in list_taxonomies()]
    ['heritage', 'arch', 'asprs', 'rw-mapcd', 's3dis', 'taoping', 'uniclass']
    """
    return [load_taxonomy(name) for name in built_in_names()]


def show_taxonomy(taxonomy: PathLike | Taxonomy, *, tier: int | None = None) -> str:
    """A taxonomy as a tree, down to `tier`.

    >>> print(show_taxonomy("uniclass", tier=1))  # doctest: +SKIP
    """
    return review.tree_text(load_taxonomy(taxonomy), tier)


def export_taxonomy(taxonomy: PathLike | Taxonomy, output: PathLike) -> Path:
    """Write a taxonomy as JSON or OWL/SKOS (.ttl, .owl, .jsonld), which lose nothing, or as a CSV to edit.

    >>> export_taxonomy("rw-mapcd", "rw-mapcd.ttl")  # doctest: +SKIP
    """
    from hbim.taxonomy.csv_format import to_csv
    from hbim.taxonomy.owl_writing import to_owl
    from hbim.taxonomy.turtle import RDF_SUFFIXES, write_rdf

    output = Path(output)
    suffix, suffixes = output.suffix.casefold(), (".json", ".csv", *RDF_SUFFIXES)
    if suffix not in suffixes:
        raise HbimError(f"Cannot tell the format of {output.name}. End its name with one of {', '.join(suffixes)}.")
    refuse_to_replace(files_among(taxonomy), [output])
    loaded = load_taxonomy(taxonomy)
    if suffix == ".json":
        write_text(json.dumps(loaded.to_data(), indent=2, ensure_ascii=False) + "\n", output)
    elif suffix == ".csv":
        write_text(to_csv(loaded), output)
    else:
        write_rdf(to_owl(loaded, punned=RDF_SUFFIXES[suffix] != "rdf"), output)
    return output


def import_taxonomy(file: PathLike, output: PathLike | None = None, *, withdrawn: PathLike | None = None) -> Taxonomy:
    """Read an NBS workbook, JSON, OWL or CSV, and write it to `output` if one is named.

    `withdrawn` is NBS's workbook of codes not in use, where it does not lie beside the table's own.

    >>> import_taxonomy("Uniclass2015_Ss_v1_34.xlsx", "systems.json")  # doctest: +SKIP
    """
    if withdrawn is None:
        taxonomy = load_taxonomy(file)
    else:
        from hbim.taxonomy.workbook import read_workbook

        taxonomy = read_workbook(Path(file), Path(withdrawn))
    if output is not None:
        refuse_to_replace(files_among(file), [Path(output)])
        export_taxonomy(taxonomy, output)
    return taxonomy


def check_taxonomy(taxonomy: PathLike) -> Findings:
    """Find cycles, duplicate ids, orphans and unmatched names, all in one go.

    >>> check_taxonomy("taoping")
    Findings(faults=(), unmatched=(), notes=())
    """
    try:
        loaded = load_taxonomy(taxonomy) if built_in_called(taxonomy) else read_taxonomy(Path(taxonomy))
    except FaultyTaxonomy as error:
        return Findings(tuple(error.faults), tuple(review.unmatched_lines(error.rest)) if error.rest else ())
    return Findings((), tuple(review.unmatched_lines(loaded)), tuple(review.notes(loaded)))
