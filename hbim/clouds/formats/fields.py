"""The fields of a scan that a writer writes."""

import logging
from collections.abc import Mapping

import numpy as np

from hbim.clouds.names import COLOURS, find_name
from hbim.clouds.scan import Scan
from hbim.core import spill
from hbim.core.arrays import Array

log = logging.getLogger(__name__)


def kept_names(scan: Scan, added: Mapping[str, Array]) -> list[str]:
    """The scan's fields that no added one replaces."""
    replaced = {find_name(name, scan.field_names) for name in added}
    return [name for name in scan.field_names if name not in replaced]


def flat_columns(scan: Scan, added: Mapping[str, Array]) -> dict[str, Array]:
    """Colour as 8 bits, then every other field, one value wide, for the formats that are plain tables."""
    colour = scan.colour()
    columns = {} if colour is None else dict(zip(COLOURS, colour.T))
    has_channels = all(name in scan.field_names for name in COLOURS)
    fields = {name: scan.field(name) for name in kept_names(scan, added) if not (has_channels and name in COLOURS)}
    for name, values in {**fields, **added}.items():
        values = spill.converted(values, np.uint8 if values.dtype == bool else values.dtype.newbyteorder("="))
        columns |= {name: values} if values.ndim == 1 else {f"{name}_{i}": row for i, row in enumerate(values.T)}
    return columns


def numeric(columns: Mapping[str, Array]) -> dict[str, Array]:
    """The columns that a binary format can hold."""
    if words := [name for name, values in columns.items() if values.dtype.kind not in "biuf"]:
        log.warning("Only text files can hold the words in %s, so the output lacks them.", ", ".join(words))
    return {name: values for name, values in columns.items() if name not in words}
