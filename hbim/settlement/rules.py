"""The thresholds of `ontology/settlement.toml`."""

import tomllib
from types import SimpleNamespace

from hbim.taxonomy.ontology import DATA

_TABLES = tomllib.loads((DATA / "ontology" / "settlement.toml").read_text(encoding="utf-8"))
BUILDING, PATH, SPOT = (SimpleNamespace(**_TABLES[name]) for name in ("building", "path", "spot"))
VALUES: dict[str, dict[str, list[str]]] = _TABLES["values"]
