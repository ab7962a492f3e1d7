from .assembly import Reconstruction as Reconstruction
from .assembly import reconstruct as reconstruct
from .brief import Brief as Brief
