"""The named queries: each file in `named/` is one, and its first line says what it asks."""

import re
from pathlib import Path

from hbim.core.errors import HbimError
from hbim.taxonomy.names import nearest
from hbim.taxonomy.tables import read_text

_FOLDER = Path(__file__).parent / "named"


def named_queries() -> dict[str, str]:
    """What each named query asks."""
    texts = {path.stem: path.read_text(encoding="utf-8") for path in sorted(_FOLDER.glob("*.rq"))}
    return {name: text.partition("\n")[0].removeprefix("# ") for name, text in texts.items()}


def query_text(query: str | Path) -> str:
    """The SPARQL that `query` is, names, or is the file of."""
    if isinstance(query, Path) or re.fullmatch(r"[^{\n]+\.(rq|sparql|txt)", query, re.IGNORECASE):
        return read_text(Path(query), "query")
    if not re.fullmatch(r"[\w-]*", query.strip()):
        return query
    name = query.strip().casefold().replace("_", "-")
    if name not in named_queries():
        raise HbimError(
            f"{query!r} is neither SPARQL nor a named query. The nearest names are: "
            f"{', '.join(nearest(name, named_queries()))}. `hbim query --list` shows them all."
        )
    return read_text(_FOLDER / f"{name}.rq", "query")
