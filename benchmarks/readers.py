"""Each reader against the fastest library for its format, at 1 and 10 million points.

Both sides are timed in this process, from a warm file to arrays in memory with every field.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

import laspy
import lzf
import numpy as np
import pye57
from pyarrow import csv
from pypcd4 import PointCloud
from trimesh.exchange.ply import load_ply

from benchmarks.harness import Figure, best_seconds
from hbim.clouds import read_scan, scan_from_arrays, write_scan

Reader = Callable[[Path], object]
PCD_RECORD = np.dtype([("x", "f4"), ("y", "f4"), ("z", "f4"), ("rgb", "u4")])


def _arrow(skipped_rows: int) -> Reader:
    def read(path: Path) -> object:
        options = csv.ReadOptions(skip_rows=skipped_rows, autogenerate_column_names=True)
        return [column.to_numpy() for column in csv.read_csv(path, options, csv.ParseOptions(delimiter=" ")).columns]

    return read


def _pye57(path: Path) -> object:
    with pye57.E57(str(path)) as file:
        return file.read_scan(0, intensity=True, colors=True, ignore_missing_fields=True)


def _trimesh(path: Path) -> object:
    with path.open("rb") as file:
        return load_ply(file)


def _files(folder: Path, count: int) -> Iterator[tuple[str, Path, str, Reader]]:
    """A walk at millimetre steps, which compresses like a scan, with colour and intensity."""
    rng = np.random.default_rng(0)
    xyz = (np.cumsum(rng.integers(-20, 21, (count, 3)), axis=0) / 1000).round(3)
    colour = (np.cumsum(rng.integers(-2, 3, (count, 3)), axis=0) % 256).astype(np.uint8)
    scan = scan_from_arrays(xyz, None, {"intensity": colour[:, 0], **dict(zip(("red", "green", "blue"), colour.T))})
    for suffix, library, reader in (
        ("laz", "laspy", laspy.read),
        ("las", "laspy", laspy.read),
        ("e57", "pye57", _pye57),
        ("ply", "trimesh", _trimesh),
        ("txt", "pyarrow", _arrow(1)),
    ):
        write_scan(scan, path := folder / f"scan.{suffix}")
        rows = path.read_bytes().partition(b"\n")[2] if suffix == "txt" else b""
        yield "text" if rows else suffix.upper(), path, library, reader
    pose = "5 6 7\n0 1 0\n-1 0 0\n0 0 1\n0 1 0 0\n-1 0 0 0\n0 0 1 0\n5 6 7 1\n"
    for suffix, head in (("pts", f"{count}\n"), ("ptx", f"1000\n{count // 1000}\n{pose}")):
        (path := folder / f"scan.{suffix}").write_bytes(head.encode() + rows)
        yield suffix.upper(), path, "pyarrow", _arrow(head.count("\n"))
    records = np.rec.fromarrays([*xyz.T, colour @ (1 << 16, 1 << 8, 1)], PCD_RECORD)
    head = f"VERSION 0.7\nFIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F U\nCOUNT 1 1 1 1\nWIDTH {count}\nHEIGHT 1\n"
    head += f"VIEWPOINT 0 0 0 1 0 0 0\nPOINTS {count}\nDATA "
    packed = lzf.compress(b"".join(records[name].tobytes() for name in PCD_RECORD.names), 2 * records.nbytes)
    sizes = np.array([len(packed), records.nbytes], "<u4").tobytes()
    for encoding, body in (("binary", records.tobytes()), ("binary_compressed", sizes + packed)):
        (path := folder / "scan.pcd").write_bytes(f"{head}{encoding}\n".encode() + body)
        yield f"PCD {encoding}", path, "pypcd4", PointCloud.from_path


def figures(scratch: Path, millions: tuple[int, ...] = (1, 10)) -> Iterator[Figure]:
    for size in millions:
        for kind, path, library, reader in _files(scratch, size * 1_000_000):
            repeats = 7 if size == 1 else 2
            ours = best_seconds(lambda path=path: read_scan(path), repeats)
            theirs = best_seconds(lambda path=path, reader=reader: reader(path), repeats)
            name = f"Read {size} million points of {kind}"
            yield Figure(f"{name}, times {library}", ours / theirs, at_most=1.3, detail=f"{ours:.3f} s, {theirs:.3f} s")
            if kind == "text":
                plain = best_seconds(lambda path=path: np.loadtxt(path, skiprows=1), 3 if size == 1 else 1)
                yield Figure(f"{name}, speed over numpy.loadtxt", plain / ours, at_least=3, detail=f"{plain:.2f} s")
            path.unlink()
