"""Speed and accuracy figures: `python -m benchmarks`."""
