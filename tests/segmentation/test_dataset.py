"""`hbim views export` and `import`. The last test runs when HBIM_MMSEG_PYTHON names mmsegmentation's Python."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import laspy
import numpy as np
import pytest
from PIL import Image

from hbim import pipeline
from hbim.core.errors import HbimError
from hbim.segmentation.mk3dnet.dataset import palette_of
from hbim.segmentation.mk3dnet.dataset_configs import MODELS
from hbim.taxonomy import built_in_names, concept_named, load_taxonomy
from tests.reconstruction.scenes import X, Y, Z, room

# Sparse ids, so that a class's id and its number cannot be taken for each other.
CLASSES = {"floor": 2, "wall": 40, "ceiling": 73, "door": 100, "window": 300}
COLOURS = {2: (60, 60, 60), 40: (220, 200, 160), 73: (240, 240, 255), 100: (120, 40, 10), 300: (40, 120, 220)}
ORIGIN_M = (500_000, 5_600_000, 120)


def write_laz(path, xyz_m, **fields):
    header = laspy.LasHeader(point_format=7)
    header.offsets, header.scales = np.array(ORIGIN_M, float), np.full(3, 0.001)
    las = laspy.LasData(header)
    las.xyz = xyz_m + ORIGIN_M
    for name, values in fields.items():
        if name not in ("red", "green", "blue"):
            las.add_extra_dim(laspy.ExtraBytesParams(name, values.dtype))
        las[name] = values
    las.write(path)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A folder with a scan of three rooms in a row, its taxonomy, and its views."""
    folder, scan = tmp_path_factory.mktemp("views"), room()
    ids = np.tile(sum(each * (scan.ids == concept_named(key).id) for key, each in CLASSES.items()), 3).astype("u2")
    xyz_m = np.vstack([scan.xyz_m + 6.4 * k * X for k in range(3)])
    colour = dict(zip(("red", "green", "blue"), 256 * np.array([COLOURS[each] for each in ids]).T))
    write_laz(
        folder / "scan.laz", xyz_m, label=ids, instance=70_000 + np.arange(len(ids), dtype="i4") // 5000, **colour
    )
    (folder / "classes.csv").write_text("id,name\n" + "".join(f"{each},{key}\n" for key, each in CLASSES.items()))
    pipeline.export_views(folder / "scan.laz", folder / "views", taxonomy=folder / "classes.csv", size=128)
    return folder


@pytest.fixture(scope="module")
def truth(made):
    return laspy.read(made / "scan.laz")


def manifest(folder):
    return json.loads((folder / "views.json").read_text())


def picture(folder, kind, view):
    [path] = (folder / kind / view["split"]).glob(view["name"] + ".*")
    return np.asarray(Image.open(path))


def masks_in(made, folder, remake=lambda mask: mask, rename=lambda name: name, keep=slice(None)):
    folder.mkdir()
    for path in sorted((made / "views/ann_dir").rglob("*.png"))[keep]:
        remake(Image.open(path)).save(folder / rename(path.name))
    return folder


def test_every_map_tells_of_the_point_that_the_index_names(made, truth):
    folder = made / "views"
    data = manifest(folder)
    ids, xyz_m = np.array([each["id"] for each in data["classes"]]), truth.xyz - data["frame"]["origin_m"]
    for view in data["views"]:
        index, camera = picture(folder, "index_dir", view), view["camera"]
        rows, columns = np.nonzero(index >= 0)
        points = index[rows, columns]
        assert (ids[picture(folder, "ann_dir", view)[rows, columns]] == truth.label[points]).all()
        assert (picture(folder, "ann_dir", view)[index < 0] == 255).all()
        assert (picture(folder, "instance_dir", view)[rows, columns] == truth.instance[points]).all()
        assert np.mean(picture(folder, "img_dir", view)[rows, columns, 0] == truth.red[points] // 256) > 0.9
        seen_m = xyz_m[points] @ np.transpose(camera["axes"])
        at = (seen_m[:, :2] - camera["corner_m"]) / camera["pixel_m"] * (1, -1)
        assert np.abs(at - np.c_[columns, rows] - 0.5).max() < 4
        share = (seen_m[:, 2] - camera["back_m"]) / (camera["front_m"] - camera["back_m"])
        assert np.abs(picture(folder, "depth_dir", view)[rows, columns] - (share + 0.3) / 1.3 * 110).max() < 4
        normals = (picture(folder, "normal_dir", view)[rows, columns] - 128.0) / 127 @ camera["axes"]
        if (is_floor := truth.label[points] == 2).sum() > 1000:
            assert np.median(np.abs(normals[is_floor] @ Z)) > 0.98


def test_no_point_is_in_both_splits_and_validation_is_a_whole_room(made, truth):
    shown = {"train": [], "val": []}
    for view in manifest(made / "views")["views"]:
        shown[view["split"]].append(picture(made / "views", "index_dir", view).ravel())
    train, val = (np.unique(np.concatenate(each))[1:] for each in shown.values())
    assert len(np.intersect1d(train, val)) == 0 and set(truth.label[train]) == set(CLASSES.values())
    assert np.ptp(truth.xyz[val], axis=0) == pytest.approx((6.4, 4.1, 3), abs=1.2)


def test_each_scene_has_a_plan_a_section_and_an_elevation(made):
    sheets = sorted((made / "views/drawings").iterdir())
    assert [path.name for path in sheets] == ["room1.svg", "room2.svg", "room3.svg"]
    for path in sheets:
        sheet = ElementTree.parse(path)
        titles = [each.text.split()[2] for each in sheet.iterfind(".//{*}text") if each.text.startswith("Room")]
        assert titles == ["plan,", "section", "elevation,"]
        cut = sheet.find(".//{*}g[@class='cut']")
        assert sum(each.text.startswith("Door") for each in cut.iterfind(".//{*}title")) == 1


def test_the_commands_bring_the_labels_back_after_the_folders_move(made, truth, tmp_path, cli):
    shutil.copytree(made, tmp_path / "moved")
    done = cli("views", "import", "moved/views", "moved/views/ann_dir", "-o", "out.laz", cwd=tmp_path)
    assert done.returncode == 0 and "window" in done.stdout, done.stderr
    out = laspy.read(tmp_path / "out.laz")
    assert np.mean(out.class_id == truth.label) > 0.99 and (out.xyz == truth.xyz).all()
    assert (out.instance == truth.instance).all() and 0.95 < np.mean(out.confidence) < 1


def as_ids(mask):
    return Image.fromarray(np.array([*CLASSES.values(), *[0] * 251], np.uint16)[np.asarray(mask)])


def repainted(mask):
    mask.putpalette(np.random.default_rng(0).integers(0, 256, 768, np.uint8).tobytes())
    return mask


FORMS = {
    "grey": {"remake": lambda mask: Image.fromarray(np.asarray(mask))},
    "grey as colour": {"remake": lambda mask: Image.fromarray(np.asarray(mask)).convert("RGB")},
    "16 bits": {"remake": lambda mask: Image.fromarray(np.asarray(mask).astype(np.uint16))},
    "another palette": {"remake": repainted},
    "palette in another order": {"remake": lambda mask: mask.convert("RGB").quantize(dither=Image.Dither.NONE)},
    "colour": {"remake": lambda mask: mask.convert("RGBA")},
    "larger": {"remake": lambda mask: mask.resize((500, 500))},
    "blurred": {"remake": lambda mask: mask.convert("RGB").resize((384, 384)).rotate(0.2, Image.Resampling.BILINEAR)},
    "capitals": {"rename": str.upper},
    "other names": {"rename": lambda name: f"pred{name}_mask.tif"},
}


@pytest.mark.parametrize("form", FORMS)
def test_masks_as_tools_save_them(made, truth, tmp_path, form):
    labels = pipeline.import_views(made / "views", masks_in(made, tmp_path / "masks", **FORMS[form]))
    for each in CLASSES.values():
        assert np.mean(labels.class_ids[truth.label == each] == each) > 0.97


def test_class_ids_are_not_taken_for_numbers(made, truth, tmp_path):
    masks = masks_in(made, tmp_path / "masks", as_ids)
    with pytest.raises(HbimError, match="give --values ids"):
        pipeline.import_views(made / "views", masks)
    assert np.mean(pipeline.import_views(made / "views", masks, values="IDs").class_ids == truth.label) > 0.99


def test_what_no_mask_classes_stays_unlabelled(made, truth, tmp_path, caplog):
    few = pipeline.import_views(made / "views", masks_in(made, tmp_path / "few", keep=slice(3)))
    is_known = few.class_ids != 0
    assert "views have no mask" in caplog.text and 0.03 < is_known.mean() < 0.5 and not few.confidence[~is_known].any()
    assert np.mean(few.class_ids[is_known] == truth.label[is_known]) > 0.85
    most = pipeline.import_views(made / "views", masks_in(made, tmp_path / "most", keep=slice(1, None)))
    assert np.mean(most.class_ids == truth.label) > 0.97
    floorless = masks_in(
        made, tmp_path / "floorless", lambda m: Image.fromarray(np.asarray(m)).point(lambda v: v or 255)
    )
    assert np.mean(pipeline.import_views(made / "views", floorless).class_ids[truth.label == 2] == 0) > 0.97


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({"keep": slice(0)}, "No picture in .* is named after a view"),
        ({"rename": lambda name: name[:-10] + "000000.png"}, "another export"),
        ({"rename": lambda name: name + ".jpg", "remake": lambda mask: mask.convert("L")}, "lossy"),
        ({"remake": lambda mask: mask.crop((0, 0, 128, 100))}, "is 128 x 100 and its view is 128 x 128"),
        ({"remake": lambda mask: Image.new("RGB", mask.size, "#123456")}, "no class has, such as #123456"),
        ({"remake": lambda mask: Image.new("L", mask.size, 9)}, "holds 9, and these are not class numbers"),
        ({"remake": lambda mask: Image.new("F", mask.size, 0.5)}, "holds 0.5"),
        ({"remake": lambda mask: Image.new("L", mask.size, 255)}, "give no point a class"),
    ],
)
def test_unclear_masks_are_refused(made, tmp_path, form, message):
    masks = masks_in(made, tmp_path / "masks", **{"rename": lambda name: name + ".tif"} | form)
    with pytest.raises(HbimError, match=message):
        pipeline.import_views(made / "views", masks, tmp_path / "out.laz")
    assert not (tmp_path / "out.laz").exists()


def test_two_masks_of_a_view_a_broken_one_and_an_input_as_output_are_refused(made, tmp_path):
    with pytest.raises(HbimError, match="are of one view"):
        pipeline.import_views(made / "views", made / "views")
    masks = masks_in(made, tmp_path / "masks")
    with pytest.raises(HbimError, match="also an input"):
        pipeline.import_views(made / "views", masks, made / "scan.laz")
    broken = next(masks.iterdir())
    broken.write_bytes(broken.read_bytes()[:850])
    with pytest.raises(HbimError, match=f"Cannot read the mask .*{broken.name}"):
        pipeline.import_views(made / "views", masks)
    with pytest.raises(HbimError, match="already holds"):
        pipeline.export_views(made / "scan.laz", made / "views")


def test_a_scan_that_is_gone_or_changed_is_refused(made, truth, tmp_path):
    views, xyz_m = shutil.copytree(made / "views", tmp_path / "views"), truth.xyz - ORIGIN_M
    with pytest.raises(HbimError, match="Name it with --scan"):
        pipeline.import_views(views, views / "ann_dir")
    for changed_m, message in ((xyz_m[1:], "points, not"), (xyz_m[::-1], "another order"), (xyz_m + Y, "moved")):
        write_laz(tmp_path / "scan.laz", changed_m)
        with pytest.raises(HbimError, match=message):
            pipeline.import_views(views, views / "ann_dir")
    write_laz(tmp_path / "renamed.las", xyz_m)
    labels = pipeline.import_views(views, views / "ann_dir", scans=tmp_path / "renamed.las")
    assert np.mean(labels.class_ids == truth.label) > 0.99


def test_a_bare_scan_gives_the_papers_views_for_prediction(made, tmp_path, cli):
    xyz_m = room().xyz_m
    write_laz(tmp_path / "bare.laz", xyz_m)
    done = cli("views", "export", "bare.laz", "-o", "views", "--preset", "Paper", "--no-drawings", cwd=tmp_path)
    assert done.stdout == "Scenes: Room 1\nViews: 24 test\n", done.stderr
    folder, masks = tmp_path / "views", tmp_path / "masks"
    assert {path.name for path in folder.iterdir()} == {"views.json", "img_dir", "depth_dir", "normal_dir", "index_dir"}
    masks.mkdir()
    for view in manifest(folder)["views"]:
        is_high = xyz_m[picture(folder, "index_dir", view), 2] > 1.5
        assert is_high.shape == (512, 512)
        Image.fromarray(2 * is_high.astype(np.uint8)).save(masks / f"{view['name']}.png")
    with pytest.raises(HbimError, match="without a taxonomy"):
        pipeline.import_views(folder, masks)
    labels = pipeline.import_views(folder, masks, taxonomy=made / "classes.csv")
    assert np.mean(labels.class_ids == np.where(xyz_m[:, 2] > 1.5, 73, 2)) > 0.99


def test_one_room_is_split_by_blocks_and_its_elements_are_the_instances(tmp_path):
    scan = room()
    write_laz(tmp_path / "scan.laz", scan.xyz_m, label=scan.ids)
    dataset = pipeline.export_views(tmp_path / "scan.laz", tmp_path / "views", label_field="label", drawings=False)
    assert set(dataset.views.values()) == {"train", "val"}
    pairs = set()
    for view in manifest(dataset.folder)["views"]:
        pairs |= set(zip(*(picture(dataset.folder, kind, view).ravel() for kind in ("instance_dir", "ann_dir"))))
    assert len([pair for pair in pairs if pair[0]]) == 8  # Four walls, the floor, the ceiling, a door and a window.
    # The hub's ids are its numbers plus one, so only the labels can show that these masks hold ids.
    masks = masks_in(tmp_path, tmp_path / "masks", lambda mask: Image.fromarray(np.asarray(mask) + 1))
    with pytest.raises(HbimError, match="Say which they hold"):
        pipeline.import_views(dataset.folder, masks)
    assert np.mean(pipeline.import_views(dataset.folder, masks, values="ids").class_ids == scan.ids) > 0.99


@pytest.mark.parametrize("name", built_in_names())
def test_no_two_classes_share_a_colour(name):
    palette = palette_of(load_taxonomy(name))
    assert len(np.unique(palette, axis=0)) == len(palette) and np.ptp(palette, axis=1).all()


@pytest.mark.skipif("HBIM_MMSEG_PYTHON" not in os.environ, reason="HBIM_MMSEG_PYTHON names no mmsegmentation")
def test_mmsegmentation_trains_each_model_and_its_masks_come_back(made, truth, tmp_path):
    views = shutil.copytree(made, tmp_path / "another machine") / "views"

    def python(*arguments):
        command = [os.environ["HBIM_MMSEG_PYTHON"], *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout

    steps = python(Path(__file__).with_name("mmseg_steps.py"), *(views / f"configs/{name}.py" for name in MODELS))
    assert [line.split()[1] for line in steps.splitlines() if line.startswith("stepped")] == list(MODELS)
    tools = Path(python("-c", "import importlib.util as u; print(u.find_spec('mmseg').origin)")).with_name(".mim")
    config, brief = views / "configs/segformer.py", ["train_cfg.max_iters=120", "train_dataloader.batch_size=2"]
    brief += [
        "model.pretrained=None",
        "optim_wrapper.optimizer.lr=5e-4",
        "param_scheduler.0.end=5",
        "randomness.seed=0",
    ]
    log = python(
        tools / "tools/train.py", config, "--work-dir", "work", "--cfg-options", *brief, "param_scheduler.1.begin=5"
    )
    assert "mIoU" in log.rpartition("Iter(val)")[2]
    # The same points without labels have other views, which the model has not seen.
    write_laz(tmp_path / "bare.laz", truth.xyz - ORIGIN_M, **{name: truth[name] for name in ("red", "green", "blue")})
    bare = tmp_path / "bare"
    pipeline.export_views(tmp_path / "bare.laz", bare, taxonomy=made / "classes.csv", size=160, drawings=False)
    for folder in (views, bare):
        config = folder / "configs/segformer.py"
        python(tools / "tools/test.py", config, "work/iter_120.pth", "--cfg-options", "model.pretrained=None")
        accuracy = np.mean(pipeline.import_views(folder, folder / "masks").class_ids == truth.label)
        print(f"{folder.name}: {accuracy:.1%} of the points came back right")
        assert accuracy > 0.85  # The commonest class has 52%.
