"""NBS's Uniclass workbooks: a table such as EF, Ss or Pr, and the list of codes that are no longer in use."""

import warnings
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from zipfile import BadZipFile

import openpyxl

from hbim.core.errors import HbimError
from hbim.core.files import require_file
from hbim.taxonomy.building import UNICLASS_CODE, Row, build_taxonomy
from hbim.taxonomy.loading import load_taxonomy
from hbim.taxonomy.ontology import colour_text
from hbim.taxonomy.tables import heading
from hbim.taxonomy.tree import Taxonomy

_SUCCESSOR = "isreplacedby"


def read_workbook(path: Path, withdrawn: Path | None = None) -> Taxonomy:
    """Read one table. Codes that the built-in `uniclass` has keep its ids, so that labels serve under both.

    `withdrawn` is the list of codes not in use; by default, the one beside the workbook if there is one.
    """
    title, records = _read_sheet(path)
    if _SUCCESSOR in records[0]:
        raise HbimError(
            f"{path} lists only withdrawn codes. Import EF, Ss or Pr, and pass this workbook as --withdrawn."
        )
    table, ours = records[0]["code"][:2], load_taxonomy("uniclass")
    free = count(max(each.id for each in ours.classes) + 1000 if table == "EF" else 1)  # Room for ours to grow.
    rows: list[Row] = []
    for record in records:
        known = ours.by_code.get(record["code"])
        row: Row = {"id": known.id if known else next(free), "code": record["code"], "name": record["title"]}
        rows.append(row | ({"colour": colour_text(known.colour), "definition": known.definition} if known else {}))
    withdrawn = withdrawn or max(path.parent.glob("Uniclass*not-in-use*.xlsx"), default=None)
    in_use = {row["code"] for row in rows}
    return build_taxonomy(
        {
            "name": path.stem,
            "title": title,
            "credit": f"Uniclass, © NBS, CC BY-ND 4.0: {title}",
            "scheme": "uniclass",
            "classes": rows,
            "withdrawn": {
                code: now
                for code, now in (_withdrawn(withdrawn) if withdrawn else ())
                if code.startswith(table) and code not in in_use
            },
        }
    )


def _withdrawn(path: Path) -> Iterator[tuple[str, str]]:
    _, records = _read_sheet(path)
    if _SUCCESSOR not in records[0]:
        raise HbimError(f"{path} has no column 'Is Replaced By'. Name NBS's workbook of codes not in use.")
    return ((record["code"], "; ".join(record[_SUCCESSOR].splitlines()) or "nothing") for record in records)


def _read_sheet(path: Path) -> tuple[str, list[dict[str, str]]]:
    """The title above the header, and the rows that hold a code. The layouts differ, so columns are found by name."""
    require_file(path, "workbook")
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # They concern cell styles.
            sheet = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets[0]
            rows = [["" if cell is None else str(cell).strip() for cell in row] for row in sheet.values]
    except (BadZipFile, KeyError, ValueError, OSError) as error:
        raise HbimError(f"Cannot read {path} as an Excel workbook: {error}. Download or save it again.") from error
    for number, row in enumerate(rows):
        if {"code", "title"} <= set(header := [heading(cell) for cell in row]):
            records = [dict(zip(header, cells + [""] * len(header))) for cells in rows[number + 1 :]]
            if coded := [record for record in records if UNICLASS_CODE.fullmatch(record["code"])]:
                return next((cell for cells in rows[:number] for cell in cells if cell), path.stem), coded
    raise HbimError(
        f"{path} has no Uniclass codes under the headings Code and Title. Save a taxonomy of your own as CSV."
    )
