"""What the neural segmenters share: the training loop, its loss, its checkpoints and the choice of device."""
