"""What the twin says about each element and about the site."""

import numpy as np

from hbim.core.site import Site, Value
from hbim.export.crs import describe_crs
from hbim.export.places import facts_of, to_survey
from hbim.export.schedule import schedule_rows

Record = dict[str, Value]


def element_records(site: Site) -> list[Record]:
    """The schedule's rows without their blanks, and in a settlement the facts of each lane and building."""
    facts = facts_of(site)
    building_of = {storey.global_id: each.global_id for each in site.buildings for storey in each.storeys}
    records = []
    for element, row in zip(site.elements, schedule_rows(site)):
        for prefix, place in (("path", element.global_id), ("building", building_of.get(element.storey or "", ""))):
            row |= {f"{prefix} {key}": value for key, value in facts.get(place, {}).items()}
        given = {key: value for key, value in row.items() if value is not None and value != ""}
        records.append({key: round(value, 4) if isinstance(value, float) else value for key, value in given.items()})
    return records


def site_record(site: Site) -> Record:
    """`origin_x`, `origin_y` and `origin_z` are the survey's coordinates of the model's origin."""
    frame, made = site.frame, site.provenance
    origin = dict(zip(("origin_x", "origin_y", "origin_z"), to_survey(frame, np.zeros((1, 3)))[0].tolist()))
    crs = describe_crs(frame)
    words = {"site_id": site.global_id, "site": site.name, "crs": crs.code, "created": made.created}
    words |= {"vertical_crs": crs.vertical} if crs.vertical else {}
    return {**words, **origin, "plan_unit_m": frame.plan_unit_m, "height_unit_m": frame.height_unit_m}
