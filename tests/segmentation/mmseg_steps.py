"""Run by mmsegmentation's own Python: one training step of each config, from random weights."""

import sys
from pathlib import Path

import torch
from mmengine import Config
from mmengine.runner import Runner

for path in sys.argv[1:]:
    config = Config.fromfile(path)
    config.merge_from_dict({"model.pretrained": None, "train_cfg.max_iters": 1, "work_dir": "steps"})
    config.merge_from_dict({"train_dataloader.batch_size": 2, "train_dataloader.num_workers": 0})
    config.val_cfg = config.val_dataloader = config.val_evaluator = config.default_hooks.checkpoint = None
    config.param_scheduler = config.param_scheduler[:1]  # One step ends before the decay begins.
    runner = Runner.from_cfg(config)
    weights = runner.model.decode_head.conv_seg.weight
    runner.train()
    assert runner.iter == 1 and runner.message_hub.get_scalar("train/loss").current() > 0
    assert torch.isfinite(weights).all() and runner.optim_wrapper.optimizer.state[weights]
    print("stepped", Path(path).stem)
