"""Labelled points in, a site of elements out. A concept's shape chooses its fitter."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
