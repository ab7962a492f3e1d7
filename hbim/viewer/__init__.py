"""`hbim view`: a server on this computer alone, and the WebGL page in `page/` that it feeds."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
