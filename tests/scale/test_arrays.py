"""Arrays in scratch files, and the store, against plain numpy."""

import mmap
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hbim import pipeline
from hbim.clouds import read_scan, scan_from_arrays, write_scan
from hbim.clouds.store import stored
from hbim.core import spill
from hbim.core.cloud import Cloud, Whole
from hbim.core.errors import HbimError
from hbim.core.resources import current, resources
from hbim.geometry.frames import turn
from tests.scale.small import limits


def is_in_a_file(values):
    while isinstance(values, np.ndarray):
        values = values.base
    return isinstance(values, mmap.mmap)


@given(st.integers(0, 1 << 30), st.integers(1, 30_000))
@settings(max_examples=10)
def test_blockwise_operations_equal_numpys(seed, count):
    rng = np.random.default_rng(seed)
    values, mask, rows = rng.integers(0, 500, count), rng.random(count) < 0.3, rng.integers(0, count, 2000)
    with limits():
        kept = spill.joined([values[:7], values[7:]])
        assert is_in_a_file(kept) == (count > 1250)
        spill.release()
        for chosen in (mask, rows, np.sort(rows), slice(3, None)):
            assert np.array_equal(spill.take(kept, chosen), values[chosen])
        assert np.array_equal(spill.mapped(np.multiply, kept, mask), values * mask)
        assert np.array_equal(spill.tally(kept), np.bincount(values))
        assert (spill.extremes(kept), spill.count_of(mask)) == ((values.min(), values.max()), mask.sum())


@given(st.integers(0, 1 << 30), st.sampled_from([0.05, 0.4]), st.sampled_from([0, 9000]))
@settings(max_examples=4)
def test_a_store_merges_by_voxel_and_each_grain_is_one_tiles_own(seed, grain_m, heaped):
    rng = np.random.default_rng(seed)
    xyz_m = np.vstack([rng.normal(0, (9, 4, 0.3), (20_000, 3)), np.full((heaped, 3), 0.11)]).astype(np.float32)
    xyz_m, whole = rng.permutation(xyz_m), Whole(0.1, rng.normal(size=3), turn(rng.uniform(0, 3)), None)
    with limits(12_000), stored(Cloud(xyz_m), whole, grain_m, {"row": np.arange(len(xyz_m))}) as store:
        tiles = store.tiles(1.0, len(store) / 2)
        read = [tile.read() for tile in tiles]
        grains_m = np.vstack([cloud.xyz_m[:own] for cloud, _, own in read])
        rows = np.concatenate([more["row"][:own] for _, more, own in read])
        mean_m, stand_in = store.spread([grains_m, rows])
    assert len(tiles) > 1 and len(grains_m) == len(store)
    placed_m = (xyz_m - whole.origin_m.astype("f4")) @ whole.axes.astype("f4")
    voxel = np.unique(np.floor(placed_m.astype(float) / grain_m), axis=0, return_inverse=True)[1]
    means_m = np.column_stack([np.bincount(voxel, along) / np.bincount(voxel) for along in xyz_m.T])
    # The bucket of a heap is merged in several goes.
    assert (np.abs(mean_m - means_m[voxel]).max(axis=1) > 1e-4).sum() <= (1000 + heaped if heaped else 0)
    assert np.array_equal(voxel[stand_in], voxel)
    plan_m = ((grains_m - whole.origin_m) @ whole.axes)[:, :2]
    for tile, (cloud, _, _) in zip(tiles, read):
        outside_m = np.maximum(tile.own.box_m[0] - plan_m, plan_m - tile.own.box_m[1]).max(axis=1)
        assert (outside_m < tile.halo_m - 1e-4).sum() <= len(cloud) <= (outside_m < tile.halo_m + 1e-4).sum()


@pytest.mark.parametrize("suffix", [".laz", ".las", ".ply", ".e57", ".txt"])
def test_a_file_is_read_and_written_in_blocks_as_it_is_whole(tmp_path, suffix, monkeypatch):
    rng = np.random.default_rng(0)
    fields = {"label": rng.integers(0, 9, 20_000).astype("u1"), "intensity": rng.random(20_000).astype("f4")}
    source = scan_from_arrays(rng.random((20_000, 3)) * 30, rng.integers(0, 256, (20_000, 3)).astype("u1"), fields)
    write_scan(source, whole_path := tmp_path / f"whole{suffix}")
    whole = read_scan(whole_path)
    monkeypatch.setattr("hbim.clouds.formats.table._BLOCK_BYTES", 1 << 16)
    monkeypatch.setattr("hbim.clouds.formats.table._ROUND_BLOCKS", 3)
    with limits():
        write_scan(source, path := tmp_path / f"blocks{suffix}")
        scan = read_scan(path)
        assert is_in_a_file(scan.parts[0].axes[0]) and is_in_a_file(scan.cloud().xyz_m)
        found = [scan.xyz(), scan.colour(), *map(scan.field, whole.field_names)]
    for values, expected in zip(found, [whole.xyz(), whole.colour(), *map(whole.field, whole.field_names)]):
        assert np.array_equal(values, expected)
    assert np.abs(found[0] - source.xyz()).max() < 1e-4


@pytest.mark.parametrize(
    ("text", "count"),
    [("2GB", 2e9), ("2", 2e9), (1.5, 1.5e9), (" 1,5 gb", 1.5e9), ("500M", 5e8), ("4GiB", 4 << 30), (3 * 10**9, 3e9)],
)
def test_sizes_as_people_type_them(text, count):
    with resources(text):
        assert current().memory_bytes == count


@pytest.mark.parametrize("text", ["lots", "-2GB", "1,500MB", "0", "2kB", ""])
def test_other_sizes_are_refused(text):
    with pytest.raises(HbimError, match="--memory"), resources(text):
        pass


def test_too_small_a_disk_stops_a_command_before_it_reads(site, model, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**7))
    monkeypatch.setattr("lazrs.ParLasZipDecompressor", None)
    with limits(), pytest.raises(HbimError, match=r"points of .*huts.laz needs about .* of disk.*--scratch"):
        pipeline.segment(site, tmp_path / "out.laz", model=model)
    assert not list(tmp_path.iterdir())
