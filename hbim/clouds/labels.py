"""Class ids from labels as people make them: a field of any type, or one file for each class."""

import logging
import re

import numpy as np

from hbim.clouds.names import key
from hbim.clouds.part import Part
from hbim.clouds.scan import Scan
from hbim.core import spill
from hbim.core.arrays import Array, Ints
from hbim.core.errors import HbimError
from hbim.taxonomy.loading import hub, load_taxonomy
from hbim.taxonomy.tree import Taxonomy

log = logging.getLogger(__name__)
_FILE_NAME = ("filename", "file")
_LABEL_NAMES = ("label", "labels", "class", "classification")


def read_labels(scan: Scan, field: str, taxonomy: Taxonomy) -> Ints:
    """One id for each point. Files that lack the field, where others have it, are unlabelled."""
    columns = [_label_column(part, field) for part in scan.parts]
    if all(values is None for values in columns):
        try:
            if key(field) in _FILE_NAME or (len(scan.paths) > 1 and key(field) in _LABEL_NAMES):
                ids = [np.uint16(_class_of_file(part, taxonomy)) for part in scan.parts]
                return spill.joined([np.broadcast_to(each, len(part)) for each, part in zip(ids, scan.parts)])
        except HbimError:
            if key(field) in _FILE_NAME:
                raise
        raise scan.no_such_field(field)
    labels = spill.zeros(len(scan), np.uint16)
    for (part, span), values in zip(scan.spans(), columns):
        if values is None:
            log.warning("%s has no field %r, so its %s points are unlabelled.", part.name, field, f"{len(part):,}")
        for rows in spill.blocks(len(part)):
            labels[span][rows] = taxonomy.unlabelled_id if values is None else _ids(values[rows], part, field, taxonomy)
    present = np.zeros(1 << 16, bool)
    for rows in spill.blocks(len(labels)):
        present[labels[rows]] = True
    present[taxonomy.unlabelled_id] = False
    taxonomy.require_ids(np.flatnonzero(present).tolist())
    return labels


def labels_are_files(scan: Scan, field: str) -> bool:
    """Whether `read_labels` takes this field from the names of the files."""
    return not scan.has_field(field) and (key(field) in _FILE_NAME or not any(map(_unnamed_fields, scan.parts)))


def taxonomy_of(scan: Scan, field: str) -> Taxonomy:
    """What the ids in a field mean when the user has not said."""
    if scan.taxonomy and key(field) == key("class_id"):
        return scan.taxonomy
    assumed = load_taxonomy("asprs") if key(field) == "classification" else hub()
    if assumed == scan.taxonomy or key(field) in _FILE_NAME:
        return assumed
    examples = ", ".join(f"{each} is {assumed.name_of(each)}" for each in (2, 6))
    log.warning(
        "The ids in %s are read as %s, where %s. If they mean otherwise, give --taxonomy.",
        field,
        assumed.name,
        examples,
    )
    return assumed


def label_fields(scan: Scan) -> list[str]:
    """The fields whose names suggest labels."""
    unnamed = {name for part in scan.parts for name in _unnamed_fields(part)}
    return [name for name in scan.field_names if name in unnamed or re.search("label|class", key(name))]


def _unnamed_fields(part: Part) -> list[str]:
    """The fields that still bear the name which CloudCompare gives a new one."""
    return [name for name in part.fields if re.fullmatch(r"scalarfield\d*|constant", key(name))]


def _label_column(part: Part, field: str) -> Array | None:
    if (values := part.field(field)) is not None:
        return values
    if key(field) in _LABEL_NAMES and len(unnamed := _unnamed_fields(part)) == 1:
        log.warning("%s has no field %r, so its field %r is taken as the labels.", part.name, field, unnamed[0])
        return part.fields[unnamed[0]]
    return None


def _ids(values: Array, part: Part, field: str, taxonomy: Taxonomy) -> Array:
    where = f"The field {field!r} of {part.name}"
    if values.ndim != 1:
        raise HbimError(f"{where} holds several values for each point. Name a field of class ids with --label-field.")
    if values.dtype.kind == "U":
        names, rows = np.unique(values, return_inverse=True)
        return np.array([taxonomy.find(str(name)).id if name else taxonomy.unlabelled_id for name in names])[rows]
    if values.dtype.kind == "f":
        values = np.where(np.isnan(values), np.float32(taxonomy.unlabelled_id), values)
        if len(fractions := values[values != np.rint(values)]):
            raise HbimError(
                f"{where} holds fractions, such as {_examples(fractions)}, at {len(fractions):,} of "
                f"{'its' if len(values) == len(part) else f'{len(values):,} consecutive'} points. "
                "Class ids are whole numbers: relabel those points, or name another field with --label-field."
            )
    if not np.can_cast(values.dtype, np.uint16) and len(outside := values[(values < 0) | (values > 65535)]):
        raise HbimError(
            f"{where} holds {_examples(outside)}, and class ids run from 0 to 65535. "
            f"Give unlabelled points {taxonomy.unlabelled_id} or NaN, or name another field with --label-field."
        )
    return values


def _examples(values: Array) -> str:
    return ", ".join(str(value) for value in np.unique(values[:1000])[:3])


def _class_of_file(part: Part, taxonomy: Taxonomy) -> int:
    """The class that a file is named after: `wall.ply`, `Wall_2.txt`, `03 wall.laz`, or its id alone."""
    stem = part.path.stem if part.path else ""
    bare = re.sub(r"^[\d\W_]+|[\d\W_]+$", "", stem)
    if bare.casefold() in ("unlabelled", "unlabeled"):
        return taxonomy.unlabelled_id
    for label in (stem, bare or stem):
        try:
            return taxonomy.find(label).id
        except HbimError as error:
            cause = error
    raise HbimError(f"The file {part.name} is not named after a class. {cause}")
