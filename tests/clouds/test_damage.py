"""Bad files are refused with their cause, and failed writes leave nothing behind."""

import importlib
import resource
import struct
import subprocess
import sys
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest

from hbim.clouds import read_scan, scan_from_arrays, write_scan
from hbim.core.errors import HbimError
from tests.clouds import fuzz, samples

XYZ = np.random.default_rng(0).uniform(0, 9, (3000, 3)).round(3)
ROWS = samples.table(**dict(zip("xyz", XYZ.T)))
BUILT = {
    "binary.ply": samples.ply(ROWS),
    "ascii.ply": samples.ply(ROWS, "ascii"),
    "binary.pcd": samples.pcd(ROWS),
    "ascii.pcd": samples.pcd(ROWS, "ascii"),
    "packed.pcd": samples.pcd(ROWS, "binary_compressed"),
    "a.ptx": samples.ptx(ROWS),
    "a.pts": b"3000\n" + samples.text_rows(ROWS).encode(),
}


def sound(path):
    if path.name in BUILT:
        return BUILT[path.name]
    if path.suffix == ".e57":
        return samples.e57(path, (samples.cartesian(XYZ), {})).read_bytes()
    return samples.las(path, XYZ).read_bytes()


@pytest.mark.parametrize("name", [*BUILT, "a.las", "a.laz", "a.e57"])
@pytest.mark.parametrize("share", [0, 0.002, 0.5, 0.99])
def test_truncated(tmp_path, name, share):
    data = sound(path := tmp_path / name)
    path.write_bytes(data[: int(share * len(data))])
    with pytest.raises(HbimError, match="empty" if share == 0 else r"truncated|Line [\d,]+ of"):
        read_scan(path)


def crc32c(page):
    value = 0xFFFFFFFF
    for byte in page:
        value ^= byte
        for _ in range(8):
            value = value >> 1 ^ 0x82F63B78 * (value & 1)
    return struct.pack(">I", value ^ 0xFFFFFFFF)


def overclaiming(path, claimed):
    data = sound(path)
    if path.suffix in (".las", ".laz"):
        return data[:247] + struct.pack("<Q", claimed) + data[255:]
    if path.suffix == ".e57":
        plain = b"".join(data[start : start + 1020] for start in range(0, len(data), 1024))
        old, new = b'recordCount="3000">\n' + b" " * 6, b'recordCount="%d">' % claimed
        plain = plain.replace(old, new.ljust(len(old)))
        pages = [plain[start : start + 1020] for start in range(0, len(plain), 1020)]
        return b"".join(page + crc32c(page) for page in pages)
    return data.replace(b"3000\n", b"%d\n" % claimed, 2 if path.suffix == ".pcd" else 1)


@pytest.mark.parametrize("name", [*BUILT, "a.las", "a.laz", "a.e57"])
@pytest.mark.parametrize("claimed", [3500, 4_000_000_000])
def test_a_header_that_claims_too_many_points_allocates_nothing_for_them(tmp_path, name, claimed):
    (path := tmp_path / name).write_bytes(sound(path))
    assert len(read_scan(path)) == 3000
    path.write_bytes(overclaiming(path, claimed))
    tracemalloc.start()
    with pytest.raises(HbimError, match=f"claims {claimed:,} points"):
        read_scan(path)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 5e6


@pytest.mark.parametrize(("point_format", "version"), [(3, "1.2"), (7, "1.4")])
def test_damaged_settings_of_a_laz_never_make_the_decoder_print(tmp_path, capfd, point_format, version):
    data = samples.las(path := tmp_path / "a.laz", XYZ[:20], point_format, version).read_bytes()
    for at in range(data.index(b"laszip encoded") + 52, int.from_bytes(data[96:100], "little")):
        for value in (0, 1, 14, 255):
            path.write_bytes(data[:at] + bytes([value]) + data[at + 1 :])
            with suppress(HbimError):
                read_scan(path)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("point_format", range(11))
def test_sound_settings_of_a_laz_are_accepted(tmp_path, point_format):
    path = samples.las(tmp_path / "a.laz", XYZ[:20], point_format, label=np.ones(20, "u2"))
    assert read_scan(path).xyz() == pytest.approx(XYZ[:20])


def test_missing_unknown_and_misnamed(tmp_path):
    for name in ("a.rcp", "a.laz", "a.glb"):
        (tmp_path / name).write_bytes(b"not a scan")
    (tmp_path / "folder").mkdir()
    causes = {
        "no.laz": "not exist",
        "a.rcp": "unknown kind",
        "a.laz": "not a LAS",
        "a.glb": "damaged",
        "folder": "no scan",
    }
    for name, cause in causes.items():
        with pytest.raises(HbimError, match=cause):
            read_scan(tmp_path / name)


@pytest.mark.parametrize("kind", ["text", "ply", "pcd", "ptx", "las"])
def test_the_first_cases_of_the_fuzzer(tmp_path, kind):
    seeds = fuzz.seeds(kind, tmp_path)
    assert 0 < sum(fuzz.try_case(kind, seeds, number, tmp_path) for number in range(150)) < 150


@pytest.mark.parametrize("suffix", [".laz", ".las", ".ply", ".e57", ".txt"])
def test_a_full_disk_keeps_the_previous_output(tmp_path, cli, suffix):
    source, output = samples.las(tmp_path / "in.laz", XYZ), tmp_path / f"out{suffix}"
    output.write_text("previous")
    done = subprocess.run(
        [sys.executable, "-B", "-m", "hbim", "prepare", source, "-o", output],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "free space" in done.stderr, "Traceback" in done.stderr) == (1, True, False), done.stderr
    assert (output.read_text(), sorted(tmp_path.iterdir())) == ("previous", [source, output])


def test_ctrl_c_keeps_the_previous_output(tmp_path, monkeypatch):
    writer = importlib.import_module("hbim.clouds.formats.las_writer")

    def interrupt(*_):
        assert len(list(tmp_path.rglob("out.laz"))) == 2
        raise KeyboardInterrupt

    monkeypatch.setattr(writer, "_place", interrupt)
    (output := tmp_path / "out.laz").write_text("previous")
    with pytest.raises(KeyboardInterrupt):
        write_scan(scan_from_arrays(XYZ), output)
    assert (output.read_text(), list(tmp_path.iterdir())) == ("previous", [output])


@pytest.mark.parametrize(("command", "count", "needed"), [("prepare", 10**8, 3.6), ("segment", 2 * 10**7, 3.0)])
def test_a_scan_larger_than_the_addresses_allowed_stops_early_with_the_memory_needed(tmp_path, command, count, needed):
    data = samples.las(path := tmp_path / "a.las", XYZ).read_bytes()
    with path.open("wb") as file:  # A sparse file: its points take no disk.
        file.write(data[:247] + struct.pack("<Q", count) + data[255:])
        file.truncate(3_700_000_000)
    done = subprocess.run(
        [sys.executable, "-m", "hbim", command, path, "-o", tmp_path / "out.laz"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9,) * 2),
        capture_output=True,
        text=True,
    )
    assert f"needs about {needed} GB" in done.stderr
    assert (done.returncode, list(tmp_path.iterdir())) == (1, [path])
