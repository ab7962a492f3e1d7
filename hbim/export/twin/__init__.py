"""The digital twin: a GLB, 3D Tiles and a page to share, in the scan's colours."""
