"""A site as a graph: Turtle, JSON-LD and the other syntaxes of RDF, or GraphML."""

from pathlib import Path

from hbim.core.errors import HbimError
from hbim.core.files import PathLike
from hbim.core.site import Site
from hbim.export.rdf.relations import element_graph, write_graphml
from hbim.export.rdf.triples import to_turtle
from hbim.taxonomy.turtle import RDF_SUFFIXES, write_rdf

SUFFIXES = (*RDF_SUFFIXES, ".graphml")


def write_graph(site: Site, path: PathLike) -> None:
    """Write the site's elements, their classes and their relations in the format of the path's suffix."""
    path = Path(path)
    if path.suffix.casefold() not in SUFFIXES:
        raise HbimError(f"Cannot write a graph as {path.name}. Use one of {', '.join(SUFFIXES)}.")
    graph = element_graph(site)
    if path.suffix.casefold() == ".graphml":
        write_graphml(graph, path)
    else:
        write_rdf(to_turtle(graph, site), path)
