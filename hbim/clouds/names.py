"""One name for a field, however an editor has spelt it."""

import re
from collections.abc import Iterable

AXES = ("x", "y", "z")
COLOURS = ("red", "green", "blue")
NORMALS = ("nx", "ny", "nz")

_SPELLINGS = {
    "x": "e east easting eastings xcoord xcoordinate coordx pointx posx positionx lon long longitude",
    "y": "n north northing northings ycoord ycoordinate coordy pointy posy positiony lat latitude",
    "z": "zcoord zcoordinate coordz pointz posz positionz",
    "red": "r rf diffusered colorred colourred",
    "green": "g gf diffusegreen colorgreen colourgreen",
    "blue": "b bf diffuseblue colorblue colourblue",
    "nx": "normalx nornormalx",
    "ny": "normaly nornormaly",
    "nz": "normalz nornormalz",
    "intensity": "i",
    "classification": "",
    "return_number": "",
    "number_of_returns": "",
    "gps_time": "",
    "point_source_id": "",
    "user_data": "",
}
_STANDARD = {word: name for name, words in _SPELLINGS.items() for word in (name.replace("_", ""), *words.split())}


def _plain(name: str) -> str:
    """Drop the prefix that CloudCompare gives scalar fields in PLY files."""
    return re.sub(r"(?i)^scalar_(?!field)(?=.)", "", name.strip())


def key(name: str) -> str:
    """What all spellings of a name share: `scalar_Label` and `label` have one key, as do `R` and `red`."""
    letters = re.sub(r"[\W_]", "", _plain(name).casefold())
    return _STANDARD.get(letters, letters)


def standard_names(names: Iterable[str]) -> list[str]:
    """Distinct names for a file's columns: ours for those that we know, the file's own for the rest."""
    names = [_plain(name) for name in names]
    exact = {name.casefold() for name in names}
    distinct: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        # A column really called x wins over one called E.
        is_standard = key(name) in _SPELLINGS and (name.casefold() == key(name) or key(name) not in exact)
        name = key(name) if is_standard and key(name) not in distinct else name or f"column_{number}"
        while name in distinct:
            name = f"{name}_{number}"
        distinct[name] = None
    return list(distinct)


def find_name(wanted: str, names: Iterable[str]) -> str | None:
    """The name that is `wanted`, exactly or else in another spelling."""
    names = list(names)
    return wanted if wanted in names else next((name for name in names if key(name) == key(wanted)), None)
