"""Join what the user knows to a run."""

import logging
from pathlib import Path

from hbim.core.errors import HbimError
from hbim.core.files import PathLike, staged_folder
from hbim.core.progress import step
from hbim.core.site import Site
from hbim.export.attributes import (
    attribute_table,
    describable,
    given_to,
    joined,
    merged,
    read_attributes,
    with_attributes,
)
from hbim.export.ifc import write_ifc
from hbim.export.rdf import write_graph
from hbim.export.run_files import ATTRIBUTES, GRAPH, MODEL
from hbim.export.site_file import read_site, site_path, write_site
from hbim.taxonomy.tables import write_text


def annotate(run: PathLike, table: PathLike | None = None) -> Site:
    """Add a CSV keyed by GlobalId or name to the run's `attributes.csv`, and write its model, graph and site again.

    Without a `table`, the run's own is used, or made with an empty row for each element, building and room. Every
    later export of the run, and every new run into its folder, joins that file again.

    >>> annotate("church", "condition-survey.csv")  # doctest: +SKIP
    """
    source = site_path(run)
    stored = source.with_name(ATTRIBUTES)
    site = read_site(source)
    if table is not None and stored.exists() and Path(table).exists() and stored.samefile(table):
        table = None
    if stored.exists():
        with_attributes(site, source.parent)  # It warns of rows that belong to no element.
        known, _ = read_attributes(stored, site)
    else:
        known = {each.global_id: (each.name, given_to(each)) for each in describable(site)}
    if table is not None:
        new, strays = read_attributes(Path(table), site)
        if not any(each.global_id in new for each in describable(site)):
            raise HbimError("\n  ".join([f"No row of {table} names an element of this run.", *strays]))
        if strays:
            head = f"Some rows of {table} name no one element. They are kept in {stored}, joined to nothing:"
            logging.getLogger(__name__).warning("\n  ".join([head, *strays]))
        known = merged(known, new)
    site = joined(site, known)
    with step("Writing the model and the graph"), staged_folder(source.parent) as staged:
        write_ifc(site, staged / MODEL)
        write_site(site, staged / source.name)
        write_text(attribute_table(site, known), staged / ATTRIBUTES)
        write_graph(site, staged / GRAPH)
    return site
