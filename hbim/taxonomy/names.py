"""Compare labels as people type them."""

import difflib
import re
import unicodedata
from collections.abc import Iterable


def plain(label: str) -> str:
    """A label without its letter case, separators or plural: `Stone_Lions` and `stone lion` are one."""
    letters = re.sub(r"[\s_/-]+", "", unicodedata.normalize("NFKC", label).casefold())
    # Dropping a last e from the singular too makes "arches" meet "arch" and "domes" meet "dome".
    return re.sub(r"(?<=...)(ies|y|es|e|(?<!s)s)$", lambda end: "y" if end[0] in ("ies", "y") else "", letters)


def nearest(label: str, names: Iterable[str], count: int = 3) -> list[str]:
    """The names most like `label`: those that are one of its words or hold it whole, then by spelling."""
    wanted, words = plain(label), {plain(word) for word in re.split(r"[\W_]+", label)}

    def likeness(name: str) -> float:
        known = plain(name)
        ratio = difflib.SequenceMatcher(None, wanted, known).ratio()
        return max(ratio, 0.7 + 0.1 * ratio) if known in words or (len(wanted) > 3 and wanted in known) else ratio

    return sorted(dict.fromkeys(names), key=likeness, reverse=True)[:count]
