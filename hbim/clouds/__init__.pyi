from .conversion import scan_from_arrays as scan_from_arrays
from .conversion import scan_from_open3d as scan_from_open3d
from .conversion import scan_to_open3d as scan_to_open3d
from .options import ReadOptions as ReadOptions
from .reading import read_scan as read_scan
from .scan import Scan as Scan
from .writing import check_output as check_output
from .writing import write_scan as write_scan
