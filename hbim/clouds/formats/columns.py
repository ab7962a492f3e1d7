"""Name the columns of a text file that has no header, from the layouts in use and from their values."""

import numpy as np

from hbim.clouds.names import AXES, COLOURS, NORMALS
from hbim.clouds.part import spread_rows
from hbim.core import spill
from hbim.core.arrays import Array

_MOST_CLASSES = 64


def guessed_names(columns: list[Array], is_pts: bool) -> list[str]:
    """x, y and z, then any of colour, normals, `label` and `intensity`; the rest are `column_8` and so on."""
    rows = spread_rows(len(columns[0]), 2000)
    free = {
        n: spill.take(values, rows).astype(np.float64) for n, values in enumerate(columns) if values.dtype.kind != "U"
    }
    names = [f"column_{number + 1}" for number in range(len(columns))]

    def name(numbers: list[int], words: tuple[str, ...]) -> None:
        for number, word in zip(numbers, words):
            names[number] = word
            del free[number]

    def triples() -> dict[int, Array]:
        return {n: np.array([free[n + i] for i in range(3)]) for n in free if n + 1 in free and n + 2 in free}

    with np.errstate(all="ignore"):
        # A total station numbers its points in the first column.
        is_numbered = len(free) > 3 and columns[0].dtype.kind == "i" and columns[1].dtype.kind == "f"
        if is_numbered and len(rows) > 2 and (np.diff(free[0]) > 0).all():
            name([0], ("point_id",))
        name(list(free), AXES)
        for first, triple in reversed(triples().items()):
            lengths = np.linalg.norm(triple, axis=0)
            if 2 * np.count_nonzero(np.abs(lengths - 1) < 0.01) > max(len(rows) / 2, np.count_nonzero(lengths) * 1.8):
                name([first, first + 1, first + 2], NORMALS)
                break
        if (first_channel := _colour(triples(), is_pts)) is not None:
            name([first_channel + i for i in range(3)], COLOURS)
            if first_channel + 3 in free and (free[first_channel + 3] == 255).all():
                name([first_channel + 3], ("alpha",))
        name([n for n in free if _is_label(free[n]) and not (is_pts and n == 3)][-1:], ("label",))
        name(list(free), ("intensity",))
    return names


def _is_label(values: Array) -> bool:
    """Few values, nearly all whole; the odd fraction is left for the reader of labels to report."""
    whole = values[(values == np.rint(values)) & (values >= 0)]
    return len(whole) >= 0.9 * len(values[~np.isnan(values)]) and len(np.unique(whole)) <= _MOST_CLASSES


def _colour(triples: dict[int, Array], is_pts: bool) -> int | None:
    """The first of three columns that are a colour. PTS puts intensity before them; most others put a field after."""
    whole = {n: rgb for n, rgb in triples.items() if ((rgb == np.rint(rgb)) & (rgb >= 0) & (rgb <= 65535)).all()}
    fitting = (
        {n: rgb for n, rgb in whole.items() if rgb.max(initial=0) <= 255}
        or {n: rgb for n, rgb in triples.items() if ((rgb >= 0) & (rgb <= 1)).all()}
        or whole
    )
    if not fitting:
        return None
    first = min(fitting)
    if first + 1 not in fitting:
        return first
    following = fitting[first + 1][2]
    if is_pts or not len(following):
        return first + 1
    if _is_label(following) and (following.max() < 100 or following.min() == 255):
        return first
    # The channels of real surfaces are alike, and intensity is unlike them.
    unlikeness = [np.abs(np.diff(fitting[n], axis=0)).mean() for n in (first, first + 1)]
    return first + int(unlikeness[1] < 0.8 * unlikeness[0])
