"""KP-SG: kernel-point convolution with spatial feature enrichment and global feature aggregation."""
