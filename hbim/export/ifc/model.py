"""A site's spatial structure, elements, openings and types as one IFC file."""

import io
from collections import defaultdict
from pathlib import Path
from typing import TextIO

import numpy as np

from hbim.core.errors import HbimError
from hbim.core.files import PathLike, staged_file
from hbim.core.ids import global_id
from hbim.core.shapes import Mesh, Placement
from hbim.core.site import Building, Element, Site, Space
from hbim.export.classes import bounds_spaces, class_name
from hbim.export.ifc import georeference
from hbim.export.ifc.bodies import IDENTITY, Bodies, within
from hbim.export.ifc.classification import classify, taxonomy_parts
from hbim.export.ifc.draft import LABEL_LENGTH, Draft, revit_name
from hbim.export.ifc.entities import Kind, kind_of
from hbim.export.ifc.properties import (
    describe_element,
    dimension_values,
    fact_values,
    measure,
    property_set,
    write_properties,
    write_quantities,
)
from hbim.export.ifc.step import Token, enum, typed
from hbim.export.places import facts_of, places_of
from hbim.taxonomy import Taxonomy, concept

# The name that the user gives, the one in the file's header, and the model view.
SCHEMAS = {
    "IFC4": ("IFC4", "DesignTransferView_V1.0"),
    "IFC2X3": ("IFC2X3", "CoordinationView_V2.0"),
    "IFC4X3": ("IFC4X3_ADD2", "DesignTransferView"),
}
_GLASS_TRANSPARENCY = 0.6


def write_ifc(site: Site, path: PathLike, schema: str = "IFC4", *, brep: bool = False) -> None:
    """Write the site as IFC. With `brep`, free-form parts are faceted B-reps, as they always are in IFC2X3."""
    with staged_file(Path(path)) as staged, staged.open("w", encoding="ascii", newline="") as file:
        _write(site, file, schema, brep)


def to_ifc(site: Site, schema: str = "IFC4", *, brep: bool = False) -> str:
    """The text of the IFC file, which depends on nothing but the arguments."""
    _write(site, text := io.StringIO(), schema, brep)
    return text.getvalue()


def _write(site: Site, file: TextIO, schema: str, brep: bool) -> None:
    if schema.upper() not in SCHEMAS:
        raise HbimError(f"There is no IFC schema {schema}. Choose from {', '.join(SCHEMAS)}.")
    draft = Draft(site, file, *SCHEMAS[schema.upper()])
    _Writer(site, draft, Bodies(draft, brep)).write()
    draft.finish()


class _Writer:
    def __init__(self, site: Site, draft: Draft, bodies: Bodies) -> None:
        self._site, self._draft, self._bodies = site, draft, bodies
        self._taxonomy = Taxonomy.from_data(site.taxonomy)
        self._products: dict[str, Token] = {}
        # Each product's IfcLocalPlacement and where that lies in the site.
        self._placed: dict[str, tuple[Token, Placement]] = {}
        self._types: dict[str, tuple[Token, Token | None]] = {}
        self._copies: dict[str | None, list[Element]] = defaultdict(list)
        for element in site.elements:
            self._copies[element.component].append(element)

    def write(self) -> None:
        self._write_structure()
        for element in self._site.elements:
            self._write_element(element)
        for element in self._site.elements:
            self._write_opening(element)
        self._write_places()
        self._draft.write_relationships()

    def _place(self, guid: str, placement: Placement, parent: str | None) -> Token:
        outer, about = self._placed[parent] if parent else (None, IDENTITY)
        self._placed[guid] = self._bodies.place(within(about, placement), outer), placement
        return self._placed[guid][0]

    def _write_part(self, entity: str, guid: str, name: str, whole: str, z_m: float, **attributes: object) -> Token:
        placement = self._place(guid, Placement((0.0, 0.0, z_m)), whole if whole in self._placed else None)
        part = self._draft.root(
            entity, guid, name, ObjectPlacement=placement, CompositionType=enum("ELEMENT"), **attributes
        )
        self._products[guid] = part
        self._draft.relate("IfcRelAggregates", self._products[whole], whole, part)
        return part

    def _write_structure(self) -> None:
        site, draft = self._site, self._draft
        project = global_id(site.global_id, "project")
        self._products[project] = draft.root(
            "IfcProject",
            project,
            site.name or "Survey",
            RepresentationContexts=[self._bodies.context],
            UnitsInContext=georeference.write_units(draft),
        )
        self._write_part("IfcSite", site.global_id, site.name, project, 0.0, **georeference.site_position(site.frame))
        georeference.write_map_conversion(draft, site.frame, self._bodies.context, dict(self._products))
        self._write_sources()
        for building in site.buildings:
            written = self._write_part("IfcBuilding", building.global_id, building.name, site.global_id, 0.0)
            write_properties(draft, written, building.global_id, "hbim_Attributes", building.attributes)
            for storey in building.storeys:
                identity = storey.global_id, storey.name, building.global_id, storey.elevation_m
                self._write_part("IfcBuildingStorey", *identity, Elevation=draft.length(storey.elevation_m))
                for space in storey.spaces:
                    self._write_space(space, storey.global_id, storey.elevation_m)

    def _write_places(self) -> None:
        """A settlement's attributes, on its buildings and on the elements of its sections."""
        facts = facts_of(self._site)
        for place in places_of(self._site):
            if product := self._products.get(place.global_id):
                name = "hbim_Building" if isinstance(place, Building) else "hbim_Path"
                values = fact_values(self._draft, {"code": place.name} | facts[place.global_id])
                write_properties(self._draft, product, place.global_id, name, values)

    def _write_sources(self) -> None:
        site, made = self._site, self._site.provenance
        sources = {
            "Scans": ", ".join(made.scans),
            "Labels": made.model or "the scan's own",
            "Taxonomy": self._taxonomy.name,
            "Created": made.created,
            "Version": made.version,
            "CRS": site.frame.crs_wkt,
            "SurveyHeightUnit": measure(self._draft, "unit_m", site.frame.height_unit_m),
            "Notes": " ".join(site.notes),
        }
        sets = {"hbim_Source": sources, "hbim_Settings": made.settings, "hbim_Taxonomy": taxonomy_parts(self._taxonomy)}
        for name, values in sets.items():
            write_properties(self._draft, self._products[site.global_id], site.global_id, name, values)

    def _write_space(self, space: Space, storey: str, elevation_m: float) -> None:
        draft, side = self._draft, enum("EXTERNAL" if space.is_external else "INTERNAL")
        body = self._bodies.body([space.shape], Placement((0.0, 0.0, elevation_m)))
        written = self._write_part(
            "IfcSpace",
            space.global_id,
            space.name,
            storey,
            elevation_m,
            Representation=self._bodies.product_shape(body),
            LongName=space.name[:LABEL_LENGTH],
            ObjectType=space.kind[:LABEL_LENGTH],
            PredefinedType=side,
            InteriorOrExteriorSpace=side,
        )
        height_m = space.shape.depth_m
        sizes = {"area_m2": space.area_m2, "height_m": height_m, "volume_m3": space.area_m2 * height_m}
        write_quantities(draft, written, space.global_id, "IfcSpace", sizes)
        write_properties(draft, written, space.global_id, "Pset_SpaceCommon", {"IsExternal": space.is_external})
        write_properties(draft, written, space.global_id, "hbim_Attributes", space.attributes)

    def _write_element(self, element: Element) -> None:
        draft, bodies, guid = self._draft, self._bodies, element.global_id
        what = concept(element.concept_id)
        label = class_name(self._taxonomy, element)[:LABEL_LENGTH]
        kind = kind_of(element.concept_id, label, draft.schema)
        about = _placement_of(element)
        container = element.storey or self._site.global_id
        kind_token, shared = self._type_of(element, kind, label, about)
        drawn = [bodies.mapped_body(shared) if shared else self._body(element, about)]
        if element.axis_m is not None:
            drawn.insert(0, bodies.axis(element.axis_m, about, in_plan=what.shape == "wall"))
        sizes = {key: draft.length(size.value) for key, size in element.dimensions.items() if size.value > 0}
        product = self._products[guid] = draft.root(
            kind.entity,
            guid,
            element.name,
            ObjectPlacement=self._place(guid, about, container),
            Representation=bodies.product_shape(*drawn),
            OverallWidth=sizes.get("width_m"),
            OverallHeight=sizes.get("height_m"),
            **kind.attributes,
        )
        draft.relate("IfcRelContainedInSpatialStructure", self._products[container], container, product)
        if kind_token:
            draft.relate("IfcRelDefinesByType", kind_token, _type_key(element, label), product)
        if material := str(element.attributes.get("material", "")).strip():
            written = draft.share("IfcMaterial", Name=revit_name(material))
            draft.relate("IfcRelAssociatesMaterial", written, revit_name(material), product)
        self._link_spaces(element)
        classify(draft, self._taxonomy, element, product)
        describe_element(draft, product, element, what.ifc_entity, element.component or label)

    def _body(self, element: Element, about: Placement) -> Token:
        what = concept(element.concept_id)
        colour = element.survey.colour or what.colour
        name = what.name if element.survey.colour is None else f"{what.name} {bytes(colour).hex()}"
        style = self._bodies.style(revit_name(name), colour, _GLASS_TRANSPARENCY if what.shape == "window" else 0.0)
        return self._bodies.body(element.shapes, about, style)

    def _type_of(self, element: Element, kind: Kind, label: str, about: Placement) -> tuple[Token | None, Token | None]:
        """The element's type, and the body that it shares if it is one of a component's copies."""
        if kind.type_entity is None:
            return None, None
        key = _type_key(element, label)
        if key not in self._types:
            guid = global_id(self._site.global_id, "type", key)
            shared = properties = None
            if element.component and element.placement:
                shared = self._bodies.shared_body(self._body(element, about))
                copies = self._copies[element.component]
                common = {
                    name: size
                    for name, size in element.dimensions.items()
                    if all(other.dimensions.get(name) == size for other in copies)
                }
                values = dimension_values(self._draft, common) | {"Copies": typed("IfcCountMeasure", len(copies))}
                properties = property_set(self._draft, guid, "hbim_Component", values)
            written = self._draft.root(
                kind.type_entity,
                guid,
                _type_name(element, label),
                RepresentationMaps=shared and [shared],
                HasPropertySets=properties and [properties],
                **kind.type_attributes,
            )
            self._types[key] = written, shared
        return self._types[key]

    def _link_spaces(self, element: Element) -> None:
        product = self._products[element.global_id]
        for space in dict.fromkeys(element.spaces):
            if not bounds_spaces(element):
                self._draft.relate("IfcRelReferencedInSpatialStructure", self._products[space], space, product)
                continue
            side = {None: "NOTDEFINED", True: "EXTERNAL", False: "INTERNAL"}[element.is_external]
            self._draft.root(
                "IfcRelSpaceBoundary",
                global_id(space, "boundary", element.global_id),
                "1stLevel",
                RelatingSpace=self._products[space],
                RelatedBuildingElement=product,
                PhysicalOrVirtualBoundary=enum("PHYSICAL"),
                InternalOrExternalBoundary=enum(side),
            )

    def _write_opening(self, element: Element) -> None:
        if element.host is None or element.opening is None:
            return
        draft, guid, about = self._draft, global_id(element.global_id, "opening"), element.opening.placement
        opening = draft.root(
            "IfcOpeningElement",
            guid,
            f"Opening for {element.name}",
            ObjectPlacement=self._place(guid, about, element.host),
            Representation=self._bodies.product_shape(self._bodies.body([element.opening], about)),
            PredefinedType=enum("OPENING"),
        )
        host, filling = self._products[element.host], self._products[element.global_id]
        voids, fills = global_id(guid, "voids"), global_id(guid, "fills")
        draft.root("IfcRelVoidsElement", voids, RelatingBuildingElement=host, RelatedOpeningElement=opening)
        draft.root("IfcRelFillsElement", fills, RelatingOpeningElement=opening, RelatedBuildingElement=filling)


def _placement_of(element: Element) -> Placement:
    """Its own placement; or upright at the start of its axis; or at its first shape."""
    if element.placement:
        return element.placement
    if element.axis_m is not None:
        x, y, z = np.asarray(element.axis_m[0], float).round(6).tolist()
        east, north = (np.asarray(element.axis_m[-1, :2], float) - (x, y)).tolist()
        run_m = float(np.hypot(east, north))
        return Placement((x, y, z), (east / run_m, north / run_m, 0.0) if run_m > 0.01 else IDENTITY.x_axis)
    shape = element.shapes[0]
    low_m = [axis_m.min() for axis_m in shape.vertices_m.T] if isinstance(shape, Mesh) else shape.placement.origin_m
    x, y, z = np.array(low_m).round(3).tolist()
    return Placement((x, y, z))


def _type_name(element: Element, label: str) -> str:
    """A component's name; otherwise the class, with the thickness that tells walls and slabs apart."""
    if element.component and element.placement:
        return element.component
    thickness = element.dimensions.get("thickness_m")
    return f"{label} {round(thickness.value * 100) * 10} mm" if thickness else label


def _type_key(element: Element, label: str) -> str:
    shares = bool(element.component and element.placement)
    return f"{element.concept_id} {shares} {_type_name(element, label)}"
