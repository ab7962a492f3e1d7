"""The labelling loop: suggest, correct, train, and segment again."""

import laspy
import numpy as np
import pytest

from hbim import pipeline
from hbim.clouds import read_scan, scan_from_arrays, write_scan
from hbim.core.errors import HbimError
from hbim.segmentation import tuning
from hbim.synthetic.scenes import hamlet
from hbim.taxonomy import concept_named

WALL, ROOF, GROUND, PLANT = (concept_named(key).id for key in ("wall", "roof", "ground", "vegetation"))
MOSS = 90


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A hamlet with streaks of violet moss on the ground: a class that the starter model cannot know."""
    folder, scene = tmp_path_factory.mktemp("loop"), hamlet(5, 0.13)
    truth = np.where(np.isin(scene.concept_ids, (WALL, ROOF, GROUND, PLANT)), scene.concept_ids, 0)
    truth[(truth == GROUND) & (np.sin(scene.xyz_m[:, 0] * 1.2) > 0.3)] = MOSS
    colour = np.where(truth[:, None] == MOSS, np.uint8([120, 40, 170]), scene.colour)
    write_scan(scan_from_arrays(np.add(scene.xyz_m, (4e5, 5e6, 0)), colour, {"truth": truth}), folder / "scan.laz")
    rows = {WALL: "wall", ROOF: "roof", GROUND: "ground", PLANT: "vegetation", MOSS: "violet moss"}
    (folder / "own.csv").write_text("id,name\n" + "".join(f"{each},{name}\n" for each, name in rows.items()))
    return folder, truth


def correct(path):
    """Save a patch as CloudCompare might: as PLY beside the original, with float labels."""
    patch = read_scan(path)
    write_scan(patch, path.with_suffix(".ply"), {"class_id": patch.field("truth").astype("f4")})


def test_two_rounds_teach_a_new_class_and_the_corrections_always_win(site, tmp_path, cli, monkeypatch, caplog):
    folder, truth = site
    scan, patches = folder / "scan.laz", tmp_path / "patches"
    done = cli("label", "suggest", scan, "--taxonomy", folder / "own.csv", "--patches", 6, "--size", 4, "-o", patches)
    first = sorted(patches.glob("*.laz"))
    assert done.stdout.split() == list(map(str, first)) and len(first) == 6
    assert all(MOSS not in laspy.read(path).class_id for path in first)
    for path in first:
        correct(path)
    assert cli("train", patches, "--start-from", "starter", "-o", tmp_path / "m.hbim").returncode == 0

    with monkeypatch.context() as patch:
        patch.setattr(tuning, "consult", None)  # A further round must not describe the scan again.
        second = pipeline.suggest_patches(scan, patches, model=tmp_path / "m.hbim", patches=6, size_m=4)
        for path in second:
            correct(path)
        changes = pipeline.train(patches, tmp_path / "m.hbim", start_from="starter").changes
    cut = np.concatenate([laspy.read(path).xyz for path in first + second])
    assert len(np.unique(cut, axis=0)) == len(cut) < 0.15 * len(truth)

    labels = pipeline.segment(scan, model=tmp_path / "m.hbim")
    changed = np.mean((pipeline.segment(scan).class_ids == GROUND) & (labels.class_ids == MOSS))
    assert changes[0] == ("ground", "violet moss", pytest.approx(changed, abs=0.04))
    assert ("from ground into violet moss" in caplog.text) == (changes[0][2] > 0.2)
    is_given = labels.confidence == 1
    assert is_given.sum() == sum(np.count_nonzero(laspy.read(path).truth) for path in first + second)
    assert np.array_equal(labels.class_ids[is_given], truth[is_given])
    for class_id in (MOSS, GROUND, ROOF):
        assert np.mean(labels.class_ids[~is_given & (truth == class_id)] == class_id) > 0.75
    # Geometry would call the moss ground, but cannot judge a class that has no concept.
    fitted = pipeline.run(scan, tmp_path / "run", model=tmp_path / "m.hbim", kind="building").labels
    assert (fitted.class_ids[labels.class_ids == MOSS] == MOSS).all()


def test_corrections_outlive_further_tuning_and_a_run(site, tmp_path):
    folder, truth = site
    scan = read_scan(folder / "scan.laz")
    odd, model = np.flatnonzero(truth == GROUND)[::5000], "starter"
    for points in (odd[::2], odd[1::2]):
        given = np.zeros(len(truth), "u2")
        given[points] = ROOF
        model = pipeline.train(
            scan_from_arrays(scan.xyz(), scan.colour(), {"l": given}), label_field="l", start_from=model
        ).model
    model.save(tmp_path / "m.hbim")
    pipeline.run(folder / "scan.laz", tmp_path / "run", model=tmp_path / "m.hbim", taxonomy="uniclass")
    labelled = laspy.read(tmp_path / "run" / "labelled.laz")
    assert len(odd) > 4 and (labelled.concept_id[odd] == ROOF).all()


def test_a_moved_patch_and_a_foreign_folder_are_refused(site, tmp_path):
    scan = site[0] / "scan.laz"
    (path,) = pipeline.suggest_patches(scan, tmp_path / "patches", patches=1)
    patch = laspy.read(path)
    patch.z = patch.z + 0.5
    patch.write(path)
    with pytest.raises(HbimError, match="are not those of"):
        pipeline.train(tmp_path / "patches", start_from="starter")
    with pytest.raises(HbimError, match="holds other files"):
        pipeline.suggest_patches(scan, site[0])
