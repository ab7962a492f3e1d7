"""Shapes as IFC placements and representations."""

from collections.abc import Sequence

import numpy as np
import orjson

from hbim.core.arrays import Array, Floats, Ints
from hbim.core.shapes import Cylinder, Extrusion, Mesh, Placement, Shape
from hbim.export.ifc.draft import Draft
from hbim.export.ifc.step import Token, enum
from hbim.geometry.solids import axes_of, ring_area_m2, to_local, volume_m3

IDENTITY = Placement()


def within(outer: Placement, inner: Placement) -> Placement:
    """`inner` as seen from `outer`; both are given in the site's frame."""
    (x, y, z), (east, north, up) = inner.origin_m, outer.origin_m
    moved = [(x - east, y - north, z - up), inner.x_axis, inner.z_axis]
    if (outer.x_axis, outer.z_axis) != (IDENTITY.x_axis, IDENTITY.z_axis):
        moved = list(map(tuple, (np.array(moved) @ axes_of(outer).T).tolist()))
    return Placement(*moved)


class Bodies:
    """Writes the geometric context and all that is drawn in it. With `brep`, meshes become faceted B-reps."""

    def __init__(self, draft: Draft, brep: bool) -> None:
        self._draft = draft
        self._brep = brep or draft.is_ifc2x3
        self.context = draft.add(
            "IfcGeometricRepresentationContext",
            ContextType="Model",
            CoordinateSpaceDimension=3,
            Precision=draft.length(1e-5),
            WorldCoordinateSystem=self.axes(IDENTITY),
        )
        self._subcontexts = {
            name: draft.add(
                "IfcGeometricRepresentationSubContext",
                ContextIdentifier=name,
                ContextType="Model",
                ParentContext=self.context,
                TargetView=enum(view),
            )
            for name, view in {"Body": "MODEL_VIEW", "Axis": "GRAPH_VIEW"}.items()
        }

    def axes(self, placement: Placement) -> Token:
        point, direction = self._draft.point(placement.origin_m), self._draft.direction
        z_axis, x_axis = direction(placement.z_axis), direction(placement.x_axis)
        return self._draft.append_once(f"IFCAXIS2PLACEMENT3D({point},{z_axis},{x_axis})")

    def place(self, placement: Placement, parent: Token | None) -> Token:
        """A product's placement, given relative to its parent's."""
        return self._draft.add("IfcLocalPlacement", PlacementRelTo=parent, RelativePlacement=self.axes(placement))

    def product_shape(self, *representations: Token) -> Token:
        return self._draft.add("IfcProductDefinitionShape", Representations=representations)

    def body(self, shapes: Sequence[Shape], about: Placement, style: Token | None = None) -> Token:
        """The shapes, which are all parametric or all meshes, in the frame `about`."""
        items: list[Token] = []
        for shape in shapes:
            if isinstance(shape, Mesh):
                local = Mesh(to_local(about, shape.vertices_m) / self._draft.unit_m, shape.faces)
                items += map(self._faceted_brep, _outer_shells(local)) if self._brep else [self._face_set(local)]
            else:
                items.append(self._swept_solid(shape, about))
        if style:
            for item in items:
                self._draft.add("IfcStyledItem", Item=item, Styles=[style])
        if isinstance(shapes[0], Mesh):
            kind = "Brep" if self._brep else "Tessellation"
        else:
            kind = "Clipping" if _clips(shapes[0]) else "SweptSolid"
        return self._representation("Body", kind, items)

    def shared_body(self, body: Token) -> Token:
        return self._draft.add("IfcRepresentationMap", MappingOrigin=self.axes(IDENTITY), MappedRepresentation=body)

    def mapped_body(self, shared: Token) -> Token:
        unmoved = self._draft.share("IfcCartesianTransformationOperator3D", LocalOrigin=self._draft.point((0, 0, 0)))
        item = self._draft.add("IfcMappedItem", MappingSource=shared, MappingTarget=unmoved)
        return self._representation("Body", "MappedRepresentation", [item])

    def axis(self, axis_m: Floats, about: Placement, in_plan: bool) -> Token:
        points_m = to_local(about, axis_m)[:, : 2 if in_plan else 3]
        return self._representation("Axis", "Curve2D" if in_plan else "Curve3D", [self._polyline(points_m)])

    def style(self, name: str, colour: Sequence[int], transparency: float = 0.0) -> Token:
        draft = self._draft
        red, green, blue = (round(value / 255, 4) for value in colour)
        shading = draft.share(
            "IfcSurfaceStyleRendering" if draft.is_ifc2x3 else "IfcSurfaceStyleShading",
            SurfaceColour=draft.share("IfcColourRgb", Red=red, Green=green, Blue=blue),
            Transparency=transparency,
            ReflectanceMethod=enum("NOTDEFINED"),
        )
        style = draft.share("IfcSurfaceStyle", Name=name, Side=enum("BOTH"), Styles=[shading])
        return draft.share("IfcPresentationStyleAssignment", Styles=[style]) if draft.is_ifc2x3 else style

    def _representation(self, name: str, kind: str, items: list[Token]) -> Token:
        return self._draft.add(
            "IfcShapeRepresentation",
            ContextOfItems=self._subcontexts[name],
            RepresentationIdentifier=name,
            RepresentationType=kind,
            Items=items,
        )

    def _swept_solid(self, shape: Extrusion | Cylinder, about: Placement) -> Token:
        solid = self._draft.add(
            "IfcExtrudedAreaSolid",
            SweptArea=self._profile(shape),
            Position=self.axes(within(about, shape.placement)),
            ExtrudedDirection=self._draft.direction((0, 0, 1)),
            Depth=self._draft.length(shape.depth_m),
        )
        for clip in _clips(shape):
            plane = self._draft.add("IfcPlane", Position=self.axes(within(about, clip)))
            beyond = self._draft.add("IfcHalfSpaceSolid", BaseSurface=plane, AgreementFlag=False)
            solid = self._draft.add(
                "IfcBooleanClippingResult", Operator=enum("DIFFERENCE"), FirstOperand=solid, SecondOperand=beyond
            )
        return solid

    def _profile(self, shape: Extrusion | Cylinder) -> Token:
        draft = self._draft

        def centred(entity: str, centre_m: Floats, **sizes_m: float) -> Token:
            position = draft.share("IfcAxis2Placement2D", Location=draft.point(centre_m))
            sizes = {name: draft.length(size_m) for name, size_m in sizes_m.items()}
            return draft.add(entity, ProfileType=enum("AREA"), Position=position, **sizes)

        if isinstance(shape, Cylinder):
            return centred("IfcCircleProfileDef", np.zeros(2), Radius=shape.radius_m)
        outline_m = np.asarray(shape.outline_m, float)
        if len(outline_m) == 4 and not shape.holes_m:
            x_m, y_m = (max(axis_m) - min(axis_m) for axis_m in outline_m.T.tolist())
            if abs(ring_area_m2(outline_m)) > x_m * y_m - 1e-9:
                return centred("IfcRectangleProfileDef", outline_m.mean(axis=0), XDim=x_m, YDim=y_m)
        outer, *inner = (self._polyline(ring_m, is_closed=True) for ring_m in (outline_m, *shape.holes_m))
        entity = "IfcArbitraryProfileDefWithVoids" if inner else "IfcArbitraryClosedProfileDef"
        return draft.add(entity, ProfileType=enum("AREA"), OuterCurve=outer, InnerCurves=inner)

    def _polyline(self, points_m: Floats, is_closed: bool = False) -> Token:
        points = list(map(self._draft.point, points_m.tolist()))
        return self._draft.append(f"IFCPOLYLINE(({','.join(points + points[:is_closed])}))")

    def _face_set(self, mesh: Mesh) -> Token:
        points = Token(f"({_rows('(%.6f,%.6f,%.6f),', mesh.vertices_m)[:-1]})")
        return self._draft.add(
            "IfcTriangulatedFaceSet",
            Coordinates=self._draft.add("IfcCartesianPointList3D", CoordList=points),
            Closed=True,
            CoordIndex=_whole_numbers(mesh.faces + 1),
        )

    def _faceted_brep(self, mesh: Mesh) -> Token:
        draft = self._draft
        point = draft.count + 1 + np.arange(len(mesh.vertices_m))
        draft.add_block(
            _rows("#%d=IFCCARTESIANPOINT((%.6f,%.6f,%.6f));\n", np.column_stack([point, mesh.vertices_m])), len(point)
        )
        loop = draft.count + 1 + 3 * np.arange(len(mesh.faces))
        draft.add_block(
            _rows(
                "#%d=IFCPOLYLOOP((#%d,#%d,#%d));\n#%d=IFCFACEOUTERBOUND(#%d,.T.);\n#%d=IFCFACE((#%d));\n",
                np.column_stack([loop, point[mesh.faces], loop + 1, loop, loop + 2, loop + 1]),
            ),
            3 * len(loop),
        )
        shell = draft.add("IfcClosedShell", CfsFaces=Token(f"({_rows('#%d,', loop + 2)[:-1]})"))
        return draft.add("IfcFacetedBrep", Outer=shell)


def _clips(shape: Shape) -> tuple[Placement, ...]:
    return shape.clips if isinstance(shape, Extrusion) else ()


def _rows(template: str, table: Array) -> str:
    """The template filled from each row, in one formatting call."""
    return (template * len(table)) % tuple(table.ravel().tolist())


def _whole_numbers(table: Ints) -> Token:
    """As nested lists, which are JSON's but for their brackets."""
    text = orjson.dumps(np.ascontiguousarray(table), option=orjson.OPT_SERIALIZE_NUMPY)
    return Token(text.translate(bytes.maketrans(b"[]", b"()")).decode())


def _outer_shells(mesh: Mesh) -> list[Mesh]:
    """A B-rep is one connected shell. Sealed cavities are left out: Revit ignores them."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    edges = np.repeat(mesh.faces[:, 0], 2), mesh.faces[:, 1:].ravel()
    graph = coo_array((np.ones(len(edges[0]), bool), edges), shape=(len(mesh.vertices_m),) * 2)
    shell_of_face = connected_components(graph, directed=False)[1][mesh.faces[:, 0]]
    order = np.argsort(shell_of_face, kind="stable")
    shells = []
    for faces in np.split(mesh.faces[order], np.flatnonzero(np.diff(shell_of_face[order])) + 1):
        used, renumbered = np.unique(faces, return_inverse=True)
        shells.append(Mesh(mesh.vertices_m[used], renumbered.reshape(-1, 3)))
    return [shell for shell in shells if volume_m3(shell) > 0]
