"""A site as IFC4, IFC2X3 or IFC4X3."""

from hbim.export.ifc.model import to_ifc, write_ifc

__all__ = ["to_ifc", "write_ifc"]
