"""A small house whose sizes are known, built without the fitters."""

from dataclasses import replace

import numpy as np

from hbim.clouds import scan_from_arrays, write_scan
from hbim.core.cloud import Cloud, Frame
from hbim.core.ids import global_id
from hbim.core.shapes import Cylinder, Extrusion, Placement
from hbim.core.site import Building, Dimension, Element, Provenance, Site, Space, Storey, Survey, Tally
from hbim.export.places import to_survey
from hbim.export.site_file import write_site
from hbim.geometry.solids import axes_of, mesh_of, triangle_areas_m2
from hbim.taxonomy import concept_named, hub

GROUND_FLOOR, ROOM = global_id("ground floor"), global_id("room")
FLOOR_M = 0.5


def rectangle(x0, y0, x1, y1):
    return np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]], float)


def house(frame=Frame(), turn_deg=0.0):  # noqa: B008
    """A room of 6 x 4 x 3 m inside 0.3 m walls. The door reaches its wall's base and one window its wall's end."""
    cosine, sine = np.cos(np.radians(turn_deg)), np.sin(np.radians(turn_deg))
    turn = np.array([[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]])

    def at(origin=(0, 0, 0), x=(1, 0, 0), z=(0, 0, 1)):
        moved = np.add(origin, (0, 0, FLOOR_M)) @ turn
        return Placement(tuple(moved.tolist()), tuple((x @ turn).tolist()), tuple((z @ turn).tolist()))

    def element(key, number, shape, sizes=None, **fields):
        dimensions = {name: Dimension(value, name != "thickness_m") for name, value in (sizes or {}).items()}
        concept = concept_named(key)
        survey = Survey(1000, 0.004, 0.008, 0.5, 0.25, 0.9, (200, 180, 150) if key == "wall" else None)
        survey = replace(survey, tolerance_m=0.05 if concept.is_fabric else None)
        fields = {"storey": GROUND_FLOOR, "spaces": (ROOM,), "dimensions": dimensions} | fields
        name = f"{key.title()} {number}"
        return Element(global_id(name), name, concept.id, concept.id, (shape,), survey, **fields)

    def wall(number, start, x, length):
        placement = at((*start, 0), x)
        axis = np.array([placement.origin_m, placement.origin_m + length * axes_of(placement)[0]])
        shape = Extrusion(placement, rectangle(0, -0.15, length, 0.15), 3.0)
        sizes = {"length_m": length, "height_m": 3.0, "thickness_m": 0.3}
        return element("wall", number, shape, sizes, axis_m=axis, is_external=True)

    def filling(key, number, host, origin, width, height, component):
        """In a wall that runs along x, whose outer face is at the origin's y."""
        x, y, z = origin
        profile = rectangle(0, 0, width, height)
        return element(
            key,
            number,
            Extrusion(at((x, y + 0.175, z), z=(0, -1, 0)), profile, 0.05),
            {"width_m": width, "height_m": height},
            host=host.global_id,
            opening=Extrusion(at((x, y + 0.3, z), z=(0, -1, 0)), profile, 0.3),
            component=component,
            placement=at(origin),
        )

    south, north = wall(1, (-0.3, -0.15), (1, 0, 0), 6.6), wall(2, (-0.3, 4.15), (1, 0, 0), 6.6)
    angles = np.linspace(0, np.pi, 13)
    arc = np.column_stack([2 * np.cos(angles), np.sin(angles)])
    barrel = Extrusion(at((0, 2, 3), (0, 1, 0), (1, 0, 0)), np.vstack([arc * (1.15, 1.3), arc[::-1]]), 6.0)
    floor = Extrusion(at((0, 0, -0.2)), rectangle(-0.3, -0.3, 6.3, 4.3), 0.2, (rectangle(4.5, 2.5, 5.5, 3.5),))
    elements = (
        south,
        north,
        wall(3, (-0.15, 0), (0, 1, 0), 4.0),
        wall(4, (6.15, 0), (0, 1, 0), 4.0),
        filling("door", 1, south, (1, -0.3, 0), 0.9, 2.1, "Door 900 x 2100"),
        filling("window", 1, south, (3, -0.3, 1), 1.2, 1.0, "Window 1200 x 1000"),
        filling("window", 2, north, (5.1, 4, 1), 1.2, 1.0, "Window 1200 x 1000"),
        element("floor", 1, floor, {"thickness_m": 0.2, "area_m2": 29.36}),
        element("vault", 1, mesh_of([barrel])),
        element("column", 1, Cylinder(at((2, 2, 0)), 0.2, 3.0), {"radius_m": 0.2, "height_m": 3.0}),
        element("furniture", 1, mesh_of([Extrusion(at(), rectangle(3, 1, 4, 1.6), 0.8)])),
        element(
            "ground", 1, mesh_of([Extrusion(at((0, 0, -0.4)), rectangle(-2, -2, 8, 6), 0.2)]), storey=None, spaces=()
        ),
    )
    room = Space(ROOM, "Room 1", Extrusion(at(), rectangle(0, 0, 6, 4), 3.0), 24.0)
    building = Building(global_id("building"), "House", (Storey(GROUND_FLOOR, "Ground floor", FLOOR_M, (room,)),))
    made = Provenance(("house.laz",), None, {"tolerance_m": 0.05}, "2024-05-06T07:08:09+00:00", "0.1")
    return Site(
        global_id("site"), "House", frame, hub().to_data(), (building,), elements, (Tally(1, 1, 4000, 40),), made
    )


def changed(site, name, /, **fields):
    """The site with one element altered."""
    return replace(site, elements=tuple(replace(e, **fields) if e.name == name else e for e in site.elements))


def scanned(site, per_m2=400, noise_m=0.0):
    """Points on every face, and the element of each."""
    rng, points = np.random.default_rng(0), []
    for element in site.elements:
        mesh = mesh_of(element.shapes, [other.opening for other in site.elements if other.host == element.global_id])
        areas = triangle_areas_m2(mesh)
        faces = rng.choice(mesh.faces, int(areas.sum() * per_m2), p=areas / areas.sum())
        points.append((rng.dirichlet((1, 1, 1), len(faces))[..., None] * mesh.vertices_m[faces]).sum(axis=1))
    owner = np.repeat(np.arange(len(points)), [len(part) for part in points])
    xyz = np.concatenate(points) + rng.normal(0, noise_m, (len(owner), 3))
    colour = np.array(
        [(200, 40, 40) if e.name.startswith("Door") else (190, 180, 160) for e in site.elements], np.uint8
    )
    return Cloud(xyz.astype(np.float32), site.frame, colour[owner]), owner.astype(np.int32)


def written_run(folder, site, cloud, owner):
    """A run's folder with the site and its labelled points. An owner of -1 is an unmodelled point of the last class."""
    folder.mkdir(exist_ok=True)
    write_site(site, folder / "site.json")
    classes = np.array([element.class_id for element in site.elements], np.uint16)[owner]
    fields = {"class_id": classes, "element_id": (owner + 1).astype(np.uint32)}
    fields["confidence"] = np.full(len(owner), 0.8, np.float32)
    xyz = to_survey(site.frame, cloud.xyz_m.astype(float))
    write_scan(scan_from_arrays(xyz, cloud.colour, fields, site.frame.crs_wkt), folder / "labelled.laz")
    return folder
