"""Class trees, the hub of concepts that joins them, and the mapping between any two."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
