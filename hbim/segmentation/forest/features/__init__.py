"""What the trees are told about each cell and grain, one family to a file."""
