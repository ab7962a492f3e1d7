"""mmsegmentation configs for a folder of views: one for the data, and one for each model that the paper compares."""

from pathlib import Path

from hbim.core.arrays import Ints
from hbim.taxonomy import Taxonomy

MODELS = {
    "fcn": "fcn_r50-d8",
    "deeplabv3": "deeplabv3_r50-d8",
    "deeplabv3plus": "deeplabv3plus_r50-d8",
    "ccnet": "ccnet_r50-d8",
    "gcnet": "gcnet_r50-d8",
    "segformer": "segformer_mit-b0",
}
_STEPS = 20_000
_MIT_WEIGHTS = "https://download.openmmlab.com/mmsegmentation/v0.5/pretrain/segformer/mit_b0_20220624-7e0fe6dd.pth"

_DATA = """\
# The views, for mmsegmentation 1.x. A mask holds a class's place in `classes`, and 255 where there is none.
data_root = r"{{{{fileDirname}}}}/.."
metainfo = dict(
    classes=[{classes}],
    palette={palette},
)
views = dict(type="BaseSegDataset", data_root=data_root, metainfo=metainfo, img_suffix=".png", seg_map_suffix=".png")
load, annotate, pack = dict(type="LoadImageFromFile"), dict(type="LoadAnnotations"), dict(type="PackSegInputs")
# Views are to scale, so they are not resized.
varied = [dict(type="RandomFlip", prob=0.5), dict(type="PhotoMetricDistortion")]
in_order = dict(batch_size=1, num_workers=2, sampler=dict(type="DefaultSampler", shuffle=False))

train_dataloader = dict(
    batch_size={batch},
    num_workers=2,
    sampler=dict(type="InfiniteSampler", shuffle=True),
    dataset=dict(
        views,
        data_prefix=dict(img_path="img_dir/train", seg_map_path="ann_dir/train"),
        pipeline=[load, annotate, *varied, pack],
    ),
)
train_cfg = dict(type="IterBasedTrainLoop", max_iters={steps}, val_interval={steps} // 10)
{validation}
# Testing predicts every view, for `hbim views import`.
test_dataloader = dict(in_order, dataset=dict(views, data_prefix=dict(img_path="img_dir"), pipeline=[load, pack]))
test_evaluator = dict(type="IoUMetric", format_only=True, output_dir=data_root + "/masks")
test_cfg = dict(type="TestLoop")
default_hooks = dict(
    logger=dict(type="LoggerHook", interval=50, log_metric_by_epoch=False),
    checkpoint=dict(type="CheckpointHook", by_epoch=False, interval={steps} // 10, max_keep_ckpts=2),
)
"""
_VALIDATION = """
val_dataloader = dict(
    in_order,
    dataset=dict(
        views, data_prefix=dict(img_path="img_dir/val", seg_map_path="ann_dir/val"), pipeline=[load, annotate, pack]
    ),
)
val_evaluator = dict(type="IoUMetric", iou_metrics=["mIoU"])
val_cfg = dict(type="ValLoop")
"""
_MODEL = """\
_base_ = ["mmseg::_base_/models/{base}.py", "mmseg::_base_/default_runtime.py", "./views.py"]
# Empty pixels are ignored, so the loss is averaged over the others.
head = dict(num_classes={classes}, loss_decode=dict(avg_non_ignore=True))
model = dict(data_preprocessor=dict(size=({size}, {size})), decode_head=head, {own})
optim_wrapper = dict(type="OptimWrapper", {optimiser})
param_scheduler = [
    dict(type="LinearLR", start_factor=0.01, by_epoch=False, end=200),
    dict(type="PolyLR", power=0.9, by_epoch=False, begin=200),
]
"""
_RESNET = {
    "own": "auxiliary_head=head",
    "optimiser": 'optimizer=dict(type="SGD", lr=0.01, momentum=0.9, weight_decay=0.0005)',
}
_TRANSFORMER = {
    "own": f'pretrained="{_MIT_WEIGHTS}"',
    "optimiser": 'optimizer=dict(type="AdamW", lr=6e-5, weight_decay=0.01), '
    "paramwise_cfg=dict(custom_keys=dict(head=dict(lr_mult=10.0), norm=dict(decay_mult=0.0)))",
}


def write_configs(folder: Path, taxonomy: Taxonomy, palette: Ints, size: int, has_val: bool) -> None:
    """The configs find the data beside their own folder, so the data set can move to another machine."""
    folder.mkdir()
    # mmengine expands double braces before it runs a config, even within a string.
    names = ", ".join(ascii(each.name).replace("{", r"\x7b") for each in taxonomy.classes)
    data = {"classes": names, "palette": palette.tolist(), "validation": _VALIDATION * has_val}
    (folder / "views.py").write_text(_DATA.format(**data, batch=4 if size > 256 else 8, steps=_STEPS))
    for name, base in MODELS.items():
        family = _TRANSFORMER if name == "segformer" else _RESNET
        (folder / f"{name}.py").write_text(_MODEL.format(base=base, classes=len(palette), size=size, **family))
