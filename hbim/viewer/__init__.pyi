from .viewing import Viewer as Viewer
from .viewing import view as view
