"""Files and folders in, one `Scan` out."""

import importlib
import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from hbim.clouds.merging import merged, upright_metres
from hbim.clouds.options import ReadOptions
from hbim.clouds.part import NotPointsError, Part
from hbim.clouds.sampling import sampled
from hbim.clouds.scan import Scan
from hbim.clouds.sidecar import found_crs_file
from hbim.core.errors import HbimError
from hbim.core.files import PathLike, as_paths, require_file
from hbim.core.progress import step

log = logging.getLogger(__name__)
_READERS = {
    **dict.fromkeys((".laz", ".las"), "las"),
    ".e57": "e57",
    ".ply": "ply",
    ".pcd": "pcd",
    ".ptx": "ptx",
    **dict.fromkeys((".pts", ".txt", ".csv", ".tsv", ".xyz", ".asc", ".xyzrgb", ".xyzn"), "text"),
    **dict.fromkeys((".obj", ".glb", ".gltf", ".stl"), "mesh"),
}
SCAN_SUFFIXES = tuple(_READERS)


def read_scan(
    paths: PathLike | Iterable[PathLike], options: ReadOptions | None = None, *, sample_meshes: bool = True
) -> Scan:
    """Read files and folders as one site. A mesh gives points spread over its faces, or else its vertices.

    >>> scan = read_scan(["drone.laz", "stations"], ReadOptions(crs="EPSG:27700"))
    >>> scan.xyz(), scan.colour(), scan.field("intensity")
    """
    files = _files(as_paths(paths))
    parts: list[Part] = []
    with step("Reading", len(files)) as advance:
        for path, is_named in files.items():
            try:
                parts += _read_file(path)
            except NotPointsError:
                if is_named or (not parts and path == next(reversed(files))):
                    raise
                log.warning("%s holds no points and is left out.", path)
            advance()
    options = options or ReadOptions()
    for number, part in enumerate(parts):
        if sample_meshes and part.surfaces:
            part = sampled(part, (options.units_m() or part.units_m or (1.0,))[0])
            if part.up and not options.up:  # The points are new, so they may as well stand upright.
                part = _upright(part)
            parts[number] = part
    return merged(parts, options)


def _upright(part: Part) -> Part:
    return replace(part.moved(lambda xyz: xyz @ upright_metres(part.up, None).T), up=None)


def _files(paths: list[Path]) -> dict[Path, bool]:
    """Each file once, and whether it was named itself rather than found in a folder."""
    if not paths:
        raise HbimError("No scan was given. Name one or more files or folders.")
    files: dict[Path, tuple[Path, bool]] = {}
    for path in paths:
        found = [path]
        if path.is_dir():
            visible = (file for file in sorted(path.iterdir()) if file.is_file() and not file.name.startswith("."))
            if not (found := [file for file in visible if file.suffix.lower() in _READERS]):
                raise HbimError(f"The folder {path} holds no scan. hbim reads {', '.join(_READERS)}.")
        for file in found:
            require_file(file, "scan")
            if file.suffix.lower() not in _READERS:
                raise HbimError(f"The scan {file} is of an unknown kind. Export it as one of {', '.join(_READERS)}.")
            if file.resolve() in files:
                log.warning("%s was given twice and is read once.", file)
            files.setdefault(file.resolve(), (file, file is path))
    return dict(files.values())


def _read_file(path: Path) -> list[Part]:
    reader = importlib.import_module(f"hbim.clouds.formats.{_READERS[path.suffix.lower()]}")
    try:
        parts: list[Part] = list(reader.read(path))
    except OSError as error:
        raise HbimError(f"Cannot read {path}: {error.strerror or error}. Check your permissions.") from error
    invalid = sum(part.invalid for part in parts)
    if not (parts := [part for part in parts if len(part)]):
        raise HbimError(f"The scan {path} is empty: it holds no valid points. Export it again.")
    parts[0] = replace(parts[0], invalid=invalid - sum(part.invalid for part in parts[1:]))
    if parts[0].crs is None and (sidecar := found_crs_file(path)):
        from hbim.clouds.crs import declared_crs

        crs = declared_crs(sidecar.read_text(encoding="utf-8-sig", errors="replace"), sidecar)
        parts = [replace(part, crs=crs) for part in parts]
    return parts
