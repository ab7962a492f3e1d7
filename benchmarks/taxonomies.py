"""Mapping against the cost of reading and writing a scan, and the named queries against rdflib."""

import time
from collections.abc import Iterator
from pathlib import Path

import laspy
import numpy as np
import rdflib

from benchmarks.harness import DATA, Figure, best_seconds, floor_seconds, hbim
from hbim.core.cloud import Frame
from hbim.core.ids import global_id
from hbim.core.shapes import Extrusion, Placement
from hbim.core.site import Building, Dimension, Element, Provenance, Site, Space, Storey, Survey
from hbim.export.rdf import write_graph
from hbim.query.catalogue import named_queries, query_text
from hbim.query.sources import Source
from hbim.query.sparql import run_query
from hbim.query.syntax import check_syntax
from hbim.taxonomy import concept_named, hub
from hbim.taxonomy.turtle import PREFIXES

# A hut's elements: concept, least corner, size, and the row of its host.
_HUT = (
    ("floor", (0, 0, -0.2), (6, 4, 0.2), None),
    ("wall", (0, 0, 0), (6, 0.3, 3), None),
    ("wall", (0, 3.7, 0), (6, 0.3, 3), None),
    ("wall", (0, 0.3, 0), (0.3, 3.4, 3), None),
    ("wall", (5.7, 0.3, 0), (0.3, 3.4, 3), None),
    ("door", (1, 0, 0), (0.9, 0.3, 2.1), 1),
    ("window", (3, 3.7, 1), (1.2, 0.3, 1), 2),
    ("column", (2.9, 1.9, 0), (0.2, 0.2, 2.7), None),
    ("beam", (0.3, 1.9, 2.7), (5.4, 0.2, 0.3), None),
    ("roof", (-0.2, -0.2, 3), (6.4, 4.4, 0.2), None),
)


def figures(scratch: Path) -> Iterator[Figure]:
    seconds = best_seconds(lambda: hbim("map", "Pillar", "--from", "rw-mapcd", "--to", "uniclass", "--json"), 5)
    yield Figure("`map` on a label, whole process (s)", seconds, at_most=0.5)
    farm = DATA / "real/farm/test.laz"
    yield _mapping(farm, scratch)
    yield _mapping(_repeated(farm, 8, scratch / "farms.laz"), scratch)
    yield from _queries(scratch / "huts.ttl")


def _mapping(scan: Path, scratch: Path) -> Figure:
    arguments = "--from", DATA / "classes.csv", "--to", "uniclass", "--label-field", "label", "-o", scratch / "ef.laz"
    seconds, floor = best_seconds(lambda: hbim("map", scan, *arguments)), floor_seconds(scan)
    with laspy.open(scan) as reader:
        name = f"`map` on {reader.header.point_count / 1e6:.1f} million points, whole process / floor"
    return Figure(name, seconds / floor, at_most=1.5, detail=f"{seconds:.2f} s; floor {floor:.2f} s")


def _repeated(scan: Path, times: int, path: Path) -> Path:
    """The scan several times side by side."""
    las = laspy.read(scan)
    width = np.ptp(las.X)
    with laspy.open(path, "w", header=las.header) as writer:
        for _ in range(times):
            writer.write_points(las.points)
            las.X += width
    return path


def _queries(path: Path) -> Iterator[Figure]:
    site = _huts(1000)
    yield Figure(
        "Graph of 10,000 elements: contacts found and Turtle written (s)",
        best_seconds(lambda: write_graph(site, path), 1),
    )
    texts = [query_text(name) for name in named_queries()]
    our_rows = []

    def ours() -> None:
        for text in texts:
            check_syntax(text)
        store = Source.at(path).load()
        our_rows[:] = [len(run_query(store, text).rows) for text in texts]

    seconds, start = best_seconds(ours, 2), time.perf_counter()
    graph = rdflib.Graph().parse(path)
    loading = time.perf_counter() - start
    their_rows = [len(graph.query(text, initNs=PREFIXES)) for text in texts]
    baseline = time.perf_counter() - start
    if their_rows != our_rows:
        raise RuntimeError(f"The answers differ: hbim has {our_rows} rows, and rdflib {their_rows}.")
    yield Figure(
        f"{len(texts)} named queries on 10,000 elements, with loading: times as fast as rdflib",
        baseline / seconds,
        at_least=5,
        detail=f"{seconds:.1f} s against {baseline:.1f} s, for {len(graph):,} triples and {sum(our_rows):,} rows",
    )
    single = best_seconds(lambda: hbim("query", path, "inventory"), 2)
    yield Figure(
        "`query inventory` on the same, whole process: times as fast as rdflib's loading alone",
        loading / single,
        at_least=5,
        detail=f"{single:.1f} s against {loading:.1f} s",
    )


def _huts(count: int) -> Site:
    """Huts on a grid, each with seeded survey figures and attributes, so that the queries have rows to find."""
    rng, elements, buildings = np.random.default_rng(0), [], []

    def box(corner: np.ndarray, size: tuple[float, float, float]) -> Extrusion:
        return Extrusion(Placement(tuple(corner)), np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * size[:2], size[2])

    for hut in range(count):
        at = np.array([10.0 * (hut % 32), 8.0 * (hut // 32), 0.0])
        room = Space(global_id(hut, "room"), f"Room {hut}", box(at, (6, 4, 3)), 18.4)
        storey = Storey(global_id(hut, "storey"), "Ground floor", 0.0, (room,))
        buildings.append(Building(global_id(hut), f"Hut {hut}", (storey,)))
        for row, (key, corner, size, host) in enumerate(_HUT):
            sizes = {"length_m": max(size[:2]), "height_m": size[2], "thickness_m": min(size) * rng.uniform(0.7, 2)}
            sizes["volume_m3"] = float(np.prod(size))
            p95_m, coverage, lean_deg, confidence = rng.uniform((0.005, 0.1, 0, 0.5), (0.06, 1, 1.2, 1)).tolist()
            known = {
                "material": str(rng.choice(["tufa", "brick", "oak"])),
                "condition": str(rng.choice(["fair", "poor"])),
            }
            elements.append(
                Element(
                    global_id(hut, row),
                    f"{key.title()} {len(elements)}",
                    concept_named(key).id,
                    concept_named(key).id,
                    (box(at + corner, size),),
                    Survey(1000, p95_m / 2, p95_m, coverage, lean_deg, confidence),
                    storey=storey.global_id,
                    spaces=(room.global_id,),
                    host=None if host is None else global_id(hut, host),
                    dimensions={name: Dimension(value, rng.random() > 0.1) for name, value in sizes.items()},
                    attributes=known if rng.random() < 0.3 else {},
                )
            )
    made = Provenance(("huts.laz",), created="2024-01-01T00:00:00Z")
    return Site(global_id("huts"), "Huts", Frame(), hub().to_data(), tuple(buildings), tuple(elements), provenance=made)
