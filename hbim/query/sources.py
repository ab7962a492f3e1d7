"""Load what is to be queried."""

import logging
from dataclasses import dataclass
from pathlib import Path

from pyoxigraph import RdfFormat, Store

from hbim.core.errors import HbimError
from hbim.core.progress import step
from hbim.export.run_files import ATTRIBUTES, GRAPH, MODEL
from hbim.query.syntax import may_match
from hbim.taxonomy.turtle import RDF_SUFFIXES, read_rdf

log = logging.getLogger(__name__)
_FROM_BODIES = "supports|adjacentTo|base_m|top_m|geometry|asWKT|footprint"


@dataclass(frozen=True, slots=True)
class Source:
    """The file that holds the graph, and the model and points from which subsets are cut, if there are any."""

    graph: Path
    model: Path | None = None
    run: Path | None = None

    @staticmethod
    def at(path: Path) -> Source:
        """What a run's folder, a graph file or an IFC file offers."""
        if path.is_dir():
            graph, table = path / GRAPH, path / ATTRIBUTES
            if not graph.exists():
                raise HbimError(f"The folder {path} has no {GRAPH}. Name the output folder of `hbim run`.")
            if table.exists() and table.stat().st_mtime > graph.stat().st_mtime + 2:
                log.warning(
                    "%s is newer than the graph. `hbim attributes %s` brings the graph up to date.", table, path
                )
            return Source(graph, path / MODEL, path)
        if not path.exists():
            raise HbimError(f"{path} does not exist. Name a run's folder, a graph file or an IFC file.")
        if path.suffix.casefold() in (".ifc", ".ifczip"):
            return Source(path, path)
        if path.suffix.casefold() not in RDF_SUFFIXES:
            raise HbimError(f"Cannot query {path}. Name a run's folder, an .ifc, or one of {', '.join(RDF_SUFFIXES)}.")
        return Source(path)

    def load(self, sparql: str | None = None) -> Store:
        """The graph, in memory. Building an IFC's bodies is slow, and is spared if `sparql` cannot ask about them."""
        if self.graph != self.model:
            return read_rdf(self.graph, "graph")
        from hbim.query.ifc_graph import ifc_to_turtle

        with step(f"Reading {self.graph.name}"):
            store = Store()
            turtle = ifc_to_turtle(self.graph, bodies=sparql is None or may_match(sparql, _FROM_BODIES))
            store.bulk_load(turtle.encode(errors="replace"), RdfFormat.TURTLE)
        return store
