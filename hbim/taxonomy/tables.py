"""Read and write the small tables that people keep in spreadsheets."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from unicodedata import east_asian_width

from hbim.core.errors import HbimError
from hbim.core.files import require_file, staged_file

_FORMULA = r"[=+\-@\t\r]"
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")

Record = dict[str, str]


def read_text(path: Path, what: str) -> str:
    """The text of a UTF-8 file."""
    require_file(path, what)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise HbimError(f"The {what} {path} is not UTF-8 text. Save it again as UTF-8.") from error
    except OSError as error:
        raise HbimError(f"Cannot read the {what} {path}: {error.strerror}. Check your permissions.") from error


def heading(cell: str) -> str:
    """A column's heading without its letter case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", cell.casefold())


def read_table(path: Path, what: str, keys: Sequence[Collection[str]], example: str) -> Mapping[int, Record]:
    """A table's rows by line number, each from the headings as written to its cells.

    The header is the first row that has, for each of `keys`, one of its headings; so the separator is the one that
    gives such a row, and titles above it are passed over. Empty rows and repeats of the header are dropped.
    """
    text = read_text(path, what)
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
        header: list[str] = []
        records = {}
        try:
            for raw in reader:
                cells = [re.sub(f"^'(?={_FORMULA})", "", cell.strip()) for cell in raw]
                if not header:
                    headings = set(map(heading, cells))
                    header = cells if all(headings.intersection(key) for key in keys) else []
                elif any(cells) and cells != header:
                    records[reader.line_num] = _record(header, cells, f"{path}, line {reader.line_num}")
        except csv.Error as error:
            if header:
                raise HbimError(f"{path}, line {reader.line_num}: {error}. Check its quotation marks.") from error
        if header:
            named = [heading(cell) for cell in header if cell]
            if twice := next((cell for cell in header if named.count(heading(cell)) > 1), None):
                raise HbimError(f"The {what} {path} has two columns headed {twice!r}. Rename or remove one.")
            return records
    raise HbimError(f"The {what} {path} has no header row that hbim knows. Start it with one such as: {example}")


def _record(header: list[str], cells: list[str], where: str) -> Record:
    if extra := next((cell for cell in cells[len(header) :] if cell), None):
        raise HbimError(
            f"{where}: {extra!r} has no heading. Put quotation marks round a cell that holds the separator."
        )
    return {name: cell for name, cell in zip(header, cells + [""] * len(header)) if name}


def cell_under(record: Record, headings: Iterable[str]) -> str:
    """The cell under the first of `headings` that the table has."""
    cells = {heading(name): cell for name, cell in record.items()}
    return next((cells[name] for name in headings if name in cells), "")


def table_text(rows: Iterable[Iterable[object]], separator: str = ",") -> str:
    """CSV in which an apostrophe keeps a spreadsheet from running a cell as a formula. Numbers stay numbers."""

    def as_text(value: object) -> str:
        cell = "" if value is None else str(value)
        return f"'{cell}" if re.match(_FORMULA, cell) and not _NUMBER.fullmatch(cell) else cell

    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(map(as_text, row) for row in rows)
    return text.getvalue()


def write_text(text: str, path: Path) -> None:
    """Write UTF-8. A .csv gets a byte order mark, without which a spreadsheet takes it for the local code page."""
    with staged_file(path) as staged:
        staged.write_text(text, encoding="utf-8-sig" if path.suffix.casefold() == ".csv" else "utf-8", newline="")


def aligned_text(rows: Sequence[Sequence[object]]) -> str:
    """A header and its rows in columns, for a terminal. Control characters in a cell are shown as spaces."""

    def width(cell: str) -> int:
        return len(cell) if cell.isascii() else sum(1 + (east_asian_width(letter) in "WF") for letter in cell)

    cells = [[re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(cell)) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*cells)]
    cells.insert(1, ["-" * each for each in widths])
    lines = ("  ".join(cell + " " * (each - width(cell)) for cell, each in zip(row, widths)) for row in cells)
    return "".join(f"{line.rstrip()}\n" for line in lines)
