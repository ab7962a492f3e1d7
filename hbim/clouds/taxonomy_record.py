"""The records in a LAS header that carry the taxonomy of `class_id`, as JSON."""

import json

from hbim.core.errors import HbimError
from hbim.core.threads import row_blocks
from hbim.taxonomy.tree import Taxonomy

USER, NUMBER, DESCRIPTION = "hbim", 1, "Taxonomy of class_id, JSON"
_LONGEST_RECORD = 65_535


def packed(taxonomy: Taxonomy) -> bytes:
    """The data of all the records, end to end."""
    return json.dumps(taxonomy.to_data(), separators=(",", ":")).encode()


def pieces(data: bytes) -> list[bytes]:
    """The data of each record."""
    return [data[piece] for piece in row_blocks(len(data), _LONGEST_RECORD)]


def unpacked(data: bytes, scan_name: str) -> Taxonomy | None:
    """The inverse of `packed`; None for a file with no such record."""
    try:
        return Taxonomy.from_data(json.loads(data)) if data else None
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise HbimError(f"The taxonomy stored in {scan_name} is damaged. Label the scan again.") from error
