"""Feed a reader damaged files: `python -m tests.clouds.fuzz ply --seconds 600`.

Each must be read into finite points with their fields in step, or refused with an HbimError, and promptly.
"""

import argparse
import faulthandler
import logging
import random
import re
import tempfile
import time
import traceback
import warnings
from pathlib import Path

import numpy as np

from hbim.clouds import read_scan
from hbim.core.errors import HbimError
from tests.clouds import samples

WORDS = (
    b'0 1 -1 3 255 65536 4294967295 99999999999999999999 1e308 1e-320 nan inf -inf . , ; " // # x rgb _ NA list float '
    b"double uchar int8 face vertex element property ascii binary binary_compressed F U \xff \x00 \xc2\xb2 \xef\xbb\xbf"
).split(b" ")
WORDS += [b"", b" ", b"\t", b"\n", b"\r", b"\r\n"]


def seeds(kind, folder):
    """Sound files of one kind, as (suffix, bytes)."""
    rng = np.random.default_rng(0)
    x, y, z = rng.uniform(-9, 9, (3, 12)).round(3)
    red, green, blue = rng.integers(0, 256, (3, 12)).astype("u1")
    rows = samples.table(x=x, y=y, z=z, intensity=x / 9, red=red, green=green, blue=blue)
    if kind == "ply":
        return [
            (".ply", samples.ply(rows, encoding, faces))
            for encoding in ("ascii", "binary_little_endian", "binary_big_endian")
            for faces in ((), [(0, 1, 2), (3, 4, 5)], [(0, 1, 2), (2, 3, 4, 5)])
        ]
    if kind == "pcd":
        packed = samples.table(x=x, y=y, z=z, rgb=(red.astype("u4") << 16 | blue).view("f4"))
        encodings = ("ascii", "binary", "binary_compressed")
        return [(".pcd", samples.pcd(one, encoding)) for encoding in encodings for one in (rows, packed)]
    if kind == "ptx":
        plain = samples.ptx(samples.table(x=x, y=y, z=z, intensity=x / 9))
        return [(".ptx", plain), (".ptx", samples.ptx(rows, samples.turn(30), (5, 6, 7)) + plain)]
    if kind == "las":
        xyz = np.column_stack([x, y, z])
        forms = [(".las", 3, "1.2"), (".laz", 3, "1.2"), (".las", 7, "1.4"), (".laz", 7, "1.4")]
        return [
            (suffix, samples.las(folder / f"seed{suffix}", xyz, *form, crs="EPSG:27700", label=red).read_bytes())
            for suffix, *form in forms
        ]
    spaced = samples.text_rows(rows)
    return [
        (".txt", spaced.encode()),
        (".pts", f"12\n{spaced}12\n{spaced}".encode()),
        (".xyz", ("// X Y Z Scalar field R G B\n" + spaced.replace(" ", "   ")).encode()),
        (".csv", ("Survey\n\nx (m),y,z,i,r,g,b,name\n" + spaced.replace(" ", ",").replace("\n", ',"wall"\n')).encode()),
        (".csv", ("X;Y;Z;I;R;G;B\r\n" + spaced.replace(" ", ";").replace(".", ",").replace("\n", "\r\n")).encode()),
    ]


def mutated(data, rng):
    for _ in range(rng.choice((1, 1, 2, 3, 8))):
        at = rng.randrange(min(len(data), rng.choice((400, len(data)))) + 1)
        word = re.compile(rb"[^\s,;]+").search(data, at)
        line = re.compile(rb"\n.*").search(data, at)
        start, stop, new = rng.choice(
            (
                (at, at + 1, rng.randbytes(1)),
                (at, at + 4, rng.choice((b"\xff" * 4, b"\0" * 4, b"\xff\xff\xff\x7f", rng.randbytes(4)))),
                (at, at + rng.choice((1, 9, len(data))), b""),
                (at, at, rng.choice(WORDS) * rng.choice((1, 1, 1, 2000))),
                (*word.span(), rng.choice(WORDS)) if word else (0, 0, b""),
                (*line.span(), line[0] * rng.choice((0, 2))) if line else (0, 0, b""),
            )
        )
        data = data[:start] + new + data[stop:]
    return data


def try_case(kind, sound, number, folder):
    """Read the numbered damaged file, and return whether it was accepted."""
    rng = random.Random(f"{kind} {number}")
    suffix, data = rng.choice(sound)
    (path := folder / f"case{suffix}").unlink(missing_ok=True)
    path.write_bytes(mutated(data, rng))
    try:
        scan = read_scan(path, sample_meshes=number % 50 == 0)
    except HbimError:
        return False
    assert np.isfinite(scan.xyz()).all()
    assert all(len(scan.field(name)) == len(scan) for name in scan.field_names)
    assert not scan.has_colour or scan.colour().shape == (len(scan), 3)
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=("text", "ply", "pcd", "ptx", "las"))
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--first", type=int, default=0, help="the number of the first case, to repeat a failure")
    arguments = parser.parse_args()
    logging.disable()
    warnings.simplefilter("error", RuntimeWarning)
    faulthandler.enable()
    number, accepted, failures, end = arguments.first, 0, {}, time.monotonic() + arguments.seconds
    with tempfile.TemporaryDirectory(prefix="hbim-fuzz-") as folder:
        sound = seeds(arguments.kind, Path(folder))
        while time.monotonic() < end:
            faulthandler.dump_traceback_later(120, exit=True)  # A hang or an abort leaves its case in the folder.
            try:
                accepted += try_case(arguments.kind, sound, number, Path(folder))
            except Exception as error:
                place = traceback.extract_tb(error.__traceback__)
                ours = next((frame for frame in reversed(place) if "clouds" in frame.filename), place[-1])
                failures.setdefault(f"{Path(ours.filename).name}:{ours.lineno}", f"case {number}, {error!r:.200}")
            number += 1
    print(f"{arguments.kind}: {number - arguments.first:,} cases, {accepted:,} read, {len(failures)} kinds of crash")
    raise SystemExit("\n".join(f"{place}: {failure}" for place, failure in failures.items()) or 0)


if __name__ == "__main__":
    main()
