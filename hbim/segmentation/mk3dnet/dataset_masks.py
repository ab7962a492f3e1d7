"""Any 2D tool's masks of a data set's views, read as class numbers and lifted onto the scan's points."""

import logging
from pathlib import Path

import numpy as np
from PIL import Image

from hbim.core import spill
from hbim.core.arrays import Array, Floats, Ints, Mask
from hbim.core.errors import HbimError
from hbim.core.progress import step
from hbim.core.threads import thread_map
from hbim.geometry.voxels import MAXIMUM, voxelise
from hbim.segmentation.mk3dnet.dataset import BLANKS, IGNORED, VIEW_NAME, Dataset, numbers_of, palette_of
from hbim.segmentation.mk3dnet.lifting import Votes
from hbim.segmentation.mk3dnet.surface import Surface
from hbim.taxonomy import Taxonomy

VALUES = ("numbers", "ids")
_SUFFIXES = (".png", ".tif", ".tiff", ".bmp")
_BLENDED = -1  # A colour between two classes', which casts no vote.
_MOST_BLENDED = 0.25
_COMPARED = 16  # Masks, to tell ids from numbers.
_NEAR_PIXELS = 8  # How far votes are carried into what only the views without a mask show.
_PACK = np.array([1 << 16, 1 << 8, 1], np.int32)


def find_masks(folder: Path, dataset: Dataset) -> dict[str, Path]:
    """Each view's mask: the picture, at any depth in the folder, whose name holds the view's."""
    if not folder.is_dir():
        raise HbimError(f"The masks {folder} are not a folder. Name the folder that holds one picture for each view.")
    files = [path for path in sorted(folder.rglob("*")) if path.is_file() and not path.name.startswith(".")]
    by_tail = {name[name.index("_") :]: name for name in dataset.views if "_" in name}
    masks, foreign, lossy = dict[str, Path](), list[Path](), list[Path]()
    for path in files:
        if not (match := VIEW_NAME.search(path.name.casefold())):
            continue
        name = by_tail.get(match[0][match[0].index("_") :])  # A tool's prefix may run into the scene's name.
        if name is None:
            foreign.append(path)
        elif path.suffix.casefold() not in _SUFFIXES:
            lossy += [path] * (path.suffix.casefold() in (".jpg", ".jpeg", ".webp"))
        elif masks.setdefault(name, path) != path:
            raise HbimError(f"Both {masks[name]} and {path} are of one view. Name a folder with one mask for each.")
    if not masks:
        cause = f"No picture in {folder} is named after a view, such as {next(iter(dataset.views))}.png."
        if lossy:
            cause = f"{lossy[0]} is in a lossy format, which blurs classes into others. Save masks as PNG."
        elif foreign:
            cause = f"{foreign[0]} is of another export than {dataset.folder}."
        raise HbimError(f"{cause} Name the folder of masks that was made from this data set's img_dir.")
    if missing := len(dataset.views) - len(masks):
        logging.getLogger(__name__).warning(
            f"{missing:,} of the {len(dataset.views):,} views have no mask. Points that are not near to any that a "
            "mask shows stay unlabelled."
        )
    return masks


class MaskReader:
    """Pictures of class colours are known by those. Others hold `values`: class numbers, or class ids."""

    def __init__(self, taxonomy: Taxonomy, values: str) -> None:
        self._taxonomy, self._values = taxonomy, values
        keys = (np.vstack([palette_of(taxonomy), BLANKS]) @ _PACK).tolist()
        self._by_colour = dict(zip(keys, [*range(len(taxonomy.classes)), IGNORED, IGNORED]))
        # The taxonomy's own colours serve too, where the palette changed one that no other class has.
        own = (np.array([each.colour for each in taxonomy.classes]) @ _PACK).tolist()
        plain = {key: k for k, key in enumerate(own) if own.count(key) == 1}
        self._by_colour = plain | self._by_colour

    def read(self, path: Path, is_drawn: Mask) -> Ints:
        """The class number of each drawn pixel, IGNORED where the mask has none, and negative where it is unclear."""
        try:
            with Image.open(path) as opened:
                picture = _resized(opened, is_drawn.shape, path)
        except (OSError, Image.DecompressionBombError) as error:
            raise HbimError(f"Cannot read the mask {path} ({error}). Make it again, or remove it.") from error
        if len(picture.getbands()) == 1 and picture.mode != "P":
            return self._numbers(np.asarray(picture)[is_drawn], path)
        pixels = np.asarray(picture.convert("RGBA")).reshape(-1, 4).take(np.flatnonzero(is_drawn), axis=0)
        is_opaque = pixels[:, 3] > 0
        colours, of_pixel = np.unique(pixels[:, :3] @ _PACK * is_opaque, return_inverse=True)
        known = np.array([self._by_colour.get(colour, _BLENDED) for colour in colours.tolist()], np.int16)
        is_grey, is_class = (colours % 0x010101 == 0).all(), (known >= 0) & (known != IGNORED)
        if not is_class.any() and (picture.mode == "P" or (is_grey and colours.any())):
            # A grey palette shows the values, and any other only decorates them.
            values = np.asarray(picture)[is_drawn] if not is_grey or not colours.any() else pixels[:, 0]
            return np.where(is_opaque, self._numbers(values, path), IGNORED)
        numbers = known[of_pixel]
        if (numbers == _BLENDED).mean() > _MOST_BLENDED:
            commonest = colours[np.bincount(of_pixel[numbers == _BLENDED]).argmax()]
            raise HbimError(
                f"The mask {path} has colours that no class has, such as #{commonest:06x}. Use the colours in "
                "views.json, not blended with the view, or save the class numbers as a grey or palette picture."
            )
        return numbers

    def _numbers(self, values: Array, path: Path) -> Ints:
        taxonomy, (distinct, of_pixel) = self._taxonomy, np.unique(values, return_inverse=True)
        ids = [each.id for each in taxonomy.classes]
        is_blank = np.isin(distinct, (IGNORED, 0xFFFF, -1))
        is_number = is_blank | np.isin(distinct, np.arange(len(ids)))
        is_id = is_blank | np.isin(distinct, [*ids, taxonomy.unlabelled_id])
        if self._values == "ids" and is_id.all():
            numbers = numbers_of(distinct.astype(np.int32), taxonomy)
        elif self._values == "numbers" and is_number.all():
            numbers = np.where(is_blank, IGNORED, distinct.astype(np.int32))
        else:
            wrong, fits_other = (
                (distinct[~is_id], is_number) if self._values == "ids" else (distinct[~is_number], is_id)
            )
            other = VALUES[self._values == "numbers"]
            remedy = f"They may be class {other}: give --values {other}." if fits_other.all() else "Check --taxonomy."
            raise HbimError(
                f"The mask {path} holds {', '.join(map(str, wrong[:6].tolist()))}, and these are not class "
                f"{self._values} of {taxonomy.name}, whose numbers run from 0 to {len(ids) - 1}. {remedy}"
            )
        return numbers.astype(np.int16)[of_pixel]


def _resized(picture: Image.Image, shape: tuple[int, ...], path: Path) -> Image.Image:
    height, width = shape
    if abs(picture.width * height - picture.height * width) > 0.01 * picture.width * height:
        raise HbimError(
            f"The mask {path} is {picture.width} x {picture.height} and its view is {width} x {height}. "
            "It may be scaled, but not cropped or padded: make it cover the view exactly."
        )
    return picture.resize((width, height), Image.Resampling.NEAREST)


def refuse_ids(dataset: Dataset, masks: dict[str, Path], taxonomy: Taxonomy) -> None:
    """Ids that pass for numbers would shift every class. The export's own labels, if it has any, give them away."""
    by_number, by_id = (MaskReader(taxonomy, values) for values in VALUES)
    agreement = []
    for name in list(masks)[:: len(masks) // _COMPARED + 1]:
        if (own := dataset.folder / "ann_dir" / dataset.views[name] / f"{name}.png").is_file():
            is_drawn = dataset.point_index(name) >= 0
            true, as_numbers = by_number.read(own, is_drawn), by_number.read(masks[name], is_drawn)
            try:
                as_ids = by_id.read(masks[name], is_drawn)
            except HbimError:
                return
            agreement.append(np.array([as_numbers == true, as_ids == true])[:, true != IGNORED])
    if agreement and (right := np.hstack(agreement)).size:
        numbers_share, ids_share = right.mean(axis=1)
        if ids_share > max(0.5, 2 * numbers_share):
            raise HbimError(
                f"The masks agree with the scan's labels in {ids_share:.0%} of pixels as class ids, and in "
                f"{numbers_share:.0%} as class numbers. Say which they hold: give --values ids or --values numbers."
            )


def lift(
    dataset: Dataset, masks: dict[str, Path], reader: MaskReader, surface: Surface, grain_of_point: Ints
) -> tuple[Ints, Floats]:
    """Each grain's class number, or IGNORED, and the share of its votes that the class has."""

    def read(name: str) -> tuple[Ints, Ints]:
        index = dataset.point_index(name)
        numbers = reader.read(masks[name], index >= 0)
        grains = grain_of_point[index[index >= 0]]
        spill.release()
        advance()
        return grains, numbers

    with step(f"Reading {len(masks):,} masks", len(masks)) as advance:
        views = thread_map(read, masks)
    is_voted, is_blank, is_used = np.zeros(len(surface), bool), np.zeros(len(surface), bool), np.zeros(IGNORED, bool)
    for grains, numbers in views:
        is_vote = (numbers >= 0) & (numbers != IGNORED)
        is_voted[grains[is_vote]] = is_blank[grains[numbers == IGNORED]] = is_used[numbers[is_vote]] = True
    if not is_used.any():
        raise HbimError(f"The masks, such as {next(iter(masks.values()))}, give no point a class. Check their values.")
    # Only the classes that occur have a column, and after them comes one for no class.
    used, column = np.append(np.flatnonzero(is_used), IGNORED), np.full(IGNORED + 1, -1, np.int16)
    column[used[:-1]] = np.arange(len(used) - 1)
    with step("Lifting the masks onto the points"):
        votes = Votes(surface, len(used))
        for grains, numbers in views:
            votes.add_labels(grains, column[numbers])
        if len(masks) < len(dataset.views):
            blocks = voxelise(surface.xyz_m, _NEAR_PIXELS * surface.pixel_m)
            is_blank |= (blocks.pool(blocks.reduce(is_voted, MAXIMUM), MAXIMUM) == 0)[blocks.of_member]
        if len(blank := np.flatnonzero(is_blank & ~is_voted).astype(np.int32)):
            votes.add_labels(blank, np.full(len(blank), len(used) - 1, np.int16))
        shares, _ = votes.filled()
    return used[shares.argmax(axis=1)].astype(np.uint8), shares.max(axis=1)
