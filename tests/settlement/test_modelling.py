import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from shapely import affinity, box

from hbim import pipeline
from hbim.core.cloud import Cloud
from hbim.export.scene import scene_of
from hbim.geometry.rasters import Raster
from hbim.geometry.triangles import TriangleTree
from hbim.settlement import SettlementOptions, is_settlement, model_settlement
from hbim.settlement.footprints import largest, morphology, regular_outline
from hbim.settlement.grids import cells_in, filled, rings_of
from hbim.settlement.merging import outvoted
from hbim.settlement.places import shape_of
from hbim.synthetic.scenes import buildings
from hbim.taxonomy import concept, concept_named, hub, load_taxonomy, map_ids, to_concepts
from tests.settlement import village


def shift_m(site):
    return village.PLACE_M - site.frame.origin_m


def at(places, xy_m):
    return min(places, key=lambda place: shape_of(place).distance(shapely.Point(xy_m)))


def iou(one, other):
    return one.intersection(other).area / one.union(other).area


def modelled(xyz_m, labels, **options):
    cloud = Cloud(xyz_m.astype(np.float32))
    concept_ids = to_concepts(labels, village.TAOPING)
    return model_settlement(cloud, concept_ids, labels, village.TAOPING, name="V", **options).site


PROBES = [
    ((-3, 0), {"type": "straight", "gradient": "flat", "section": "open", "steps": 0}),
    ((1.2, 0), {"section": "single_sided"}),
    ((9, 0), {"section": "double_sided"}),
    ((17.5, 0), {"section": "enclosed"}),
    ((30, 0), {"type": "intersection", "arms": 3}),
    ((47, 0), {"type": "straight", "gradient": "uphill", "step_free": True}),
    ((62, -2), {"type": "square", "gradient": "flat"}),
    ((30, 22), {"type": "turn"}),
    ((46, 22), {"type": "expansion_contraction"}),
    ((30, 10), {"steps": 5, "step_free": False}),
]


def check_village(site, move):
    assert len(site.buildings) == len(village.HOUSES)
    for name, (shape, kind, roof, _) in village.HOUSES.items():
        truth = shapely.transform(shape, move)
        found = at(site.buildings, truth.point_on_surface().coords[0])
        assert (found.facts["type"], found.facts["roof"]) == (kind, roof), name
        assert found.facts["morphology"] == ("L" if name == "ell" else "rectangle"), name
        assert iou(shape_of(found), truth) > 0.88, name
    for xy_m, truth in PROBES:
        facts = at(site.settlement.sections, move(np.array([xy_m]))[0]).facts
        assert {key: facts[key] for key in truth} == truth, xy_m


def test_buildings_and_paths_are_as_built(settled):
    site = settled.site
    check_village(site, lambda xy_m: xy_m + shift_m(site)[:2])
    gabled, flat, tower = (at(site.buildings, shift_m(site)[:2] + xy_m) for xy_m in ((3, 5), (10, 5), (23, -5)))
    assert gabled.neighbours == (flat.global_id,)
    assert gabled.facts["height_m"] == pytest.approx(7.1, abs=0.15)
    assert gabled.facts["pitch_deg"] == pytest.approx(31, abs=1.5)
    assert tower.facts["height_m"] == pytest.approx(20, abs=0.1)
    ramp = at(site.settlement.sections, np.add(shift_m(site)[:2], (47, 0))).facts
    assert (ramp["slope_percent"], ramp["width_m"], ramp["bearing_deg"]) == pytest.approx((12, 3, 90), abs=1, rel=0.02)


@pytest.mark.parametrize("degrees", [27, 133])
def test_a_turned_village_with_spoilt_labels_is_the_same(degrees):
    xyz_m, labels = village.scan(degrees)
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    xyz_m[:, :2] = xyz_m[:, :2] @ [[cos, sin], [-sin, cos]]
    rng = np.random.default_rng(0)
    spoilt = rng.random(len(labels)) < 0.02
    labels[spoilt] = rng.choice([1, 4, 5], spoilt.sum())
    site = modelled(xyz_m, labels, confidence=np.full(len(labels), 0.9))
    check_village(site, lambda xy_m: xy_m @ [[cos, sin], [-sin, cos]])


def test_the_passage_is_open_and_the_car_is_left_out(settled):
    site, mesh = settled.site, scene_of(settled.site).mesh
    origins_m = shift_m(site) + np.array([(10, 0, 1.7), (17.5, 0, 1.0), (17.5, 0, 1.0)])
    hits = TriangleTree(mesh.vertices_m, mesh.faces).cast(origins_m, np.array([(1.0, 0, 0), (0, 0, 1), (0, 1, 0)]), 20)
    assert hits.distance_m == pytest.approx([np.inf, 2.0, 1.5], abs=0.3)
    car = village.TAOPING.find("Car").id
    assert site.unmodelled_points[car] == site.points[car]
    keys = [concept(each.concept_id).key for each in site.elements]
    assert (keys.count("vegetation"), keys.count("column"), keys.count("ground")) == (1, 4, 1)


def test_the_users_footprints_replace_those_found():
    halves = [box(4, 14, 10, 24), box(10, 14, 16, 19)]
    site = modelled(*village.scan(spacing_m=0.15), footprints=halves)
    assert len(site.buildings) == len(village.HOUSES) + 1
    for half in halves:
        found = at(site.buildings, half.centroid.coords[0])
        assert iou(shape_of(found), half) > 0.999
        assert (found.facts["split_by"], found.facts["height_m"]) == ("your footprint", pytest.approx(4, abs=0.1))


def test_a_row_seen_from_the_air_is_cut_at_its_valleys_and_a_hall_is_not():
    xy_m = np.random.default_rng(0).uniform((-10, -25), (70, 25), (40_000, 2))
    x, y = xy_m.T
    is_row, is_hall = (x > 0) & (x < 48) & (y > 4) & (y < 15), (x > 0) & (x < 48) & (y < -4) & (y > -15)
    z_m = is_row * (9 - np.abs(x % 6 - 3)) + is_hall * (10 - 0.7 * np.abs(y + 9.5))
    ids = np.where(is_row | is_hall, concept_named("building").id, concept_named("ground").id).astype(np.uint16)
    site = model_settlement(Cloud(np.column_stack([xy_m, z_m]).astype("f4")), ids, ids, hub(), name="Town").site
    assert len(site.buildings) == 9
    for truth in [*(box(k, 4, k + 6, 15) for k in range(0, 48, 6)), box(0, -15, 48, -4)]:
        assert iou(shape_of(at(site.buildings, truth.centroid.coords[0])), truth) > 0.8
    assert at(site.settlement.sections, (24, 0)).facts["section"] == "double_sided"


@pytest.mark.parametrize("kept", ["Building", "Meadow", "Ground"])
def test_a_scan_of_one_class_gives_what_it_holds(kept):
    xyz_m, labels = village.scan(spacing_m=0.15)
    rows = labels == village.TAOPING.find(kept).id
    site = modelled(xyz_m[rows], labels[rows])
    assert len(site.buildings) == (len(village.HOUSES) if kept == "Building" else 0)
    assert site.settlement.sections or kept != "Ground"


def test_detail_gives_one_building_its_own_elements(village_scan, settled, tmp_path):
    chosen = at(settled.site.buildings, np.add(shift_m(settled.site)[:2], (3, 5)))
    options = SettlementOptions(detail=(chosen.name.lower(),))
    site = pipeline.run(village_scan, tmp_path, taxonomy="taoping", label_field="label", settlement=options).site
    detailed = next(each for each in site.buildings if each.global_id == chosen.global_id)
    own = [each for each in site.elements if each.storey in {storey.global_id for storey in detailed.storeys}]
    assert detailed.facts["detailed"]
    assert sum(concept(each.concept_id).shape == "wall" for each in own) >= 3
    was = [each for each in settled.site.elements if each.storey not in {storey.global_id for storey in chosen.storeys}]
    assert [each.global_id for each in site.elements[: -len(own)]] == [each.global_id for each in was]


def test_a_settlement_is_told_from_a_building():
    xyz_m, labels = village.scan(spacing_m=0.2)
    assert is_settlement(xyz_m, to_concepts(labels, village.TAOPING))
    alone = shapely.contains_xy(box(0, 12, 20, 26), *xyz_m[:, :2].T)
    assert not is_settlement(xyz_m[alone], to_concepts(labels[alone], village.TAOPING))
    scene = buildings(1, 0.12)
    assert not is_settlement(scene.xyz_m, scene.concept_ids)


def test_the_denser_scan_wins_only_where_they_overlap():
    rng = np.random.default_rng(0)
    drone, tripod = rng.uniform(0, (20, 10, 0.01), (10_000, 3)), rng.uniform(0, (10, 10, 0.01), (60_000, 3))
    is_out = outvoted(np.vstack([drone, tripod]), [slice(0, 10_000), slice(10_000, None)])
    assert is_out[:10_000][drone[:, 0] < 9.5].mean() > 0.99
    assert not is_out[:10_000][drone[:, 0] > 10.5].any()
    assert is_out[10_000:].mean() < 0.001


WHOLE = box(0, 0, 15, 12)
FORMS = {
    "rectangle": WHOLE,
    "L": WHOLE - box(8, 6, 15, 12),
    "T": WHOLE - box(0, 0, 5, 6) - box(10, 0, 15, 6),
    "U": WHOLE - box(5, 5, 10, 12),
    "courtyard": WHOLE - box(5, 4, 10, 8),
    "irregular": shapely.Polygon([(0, 0), (15, 0), (11, 12), (6, 9)]),
}


@given(st.sampled_from(sorted(FORMS)), st.floats(0, 360))
def test_a_plan_keeps_its_outline_and_form_through_the_cells(form, degrees):
    truth = affinity.rotate(FORMS[form], degrees)
    raster = Raster.around(shapely.get_coordinates(truth), 0.2, 4)
    outline = largest(regular_outline(raster, cells_in(raster, truth)))
    assert outline.symmetric_difference(truth).area / truth.length < 0.6 * raster.cell_m
    assert morphology(outline)[0] == form


def test_rounded_rings_stay_valid():
    shell, *holes = rings_of(box(0, 0, 9, 9) - shapely.Polygon([(4, 1e-4), (6, 1e-4), (5, 3)]))
    assert shapely.Polygon(shell, holes).is_valid
    assert shapely.Polygon(shell, holes).area == pytest.approx(81 - 3)


def test_the_terrain_runs_on_as_a_plane_under_a_house():
    u, v = np.mgrid[:150, :170]
    plane_m, is_known = 0.06 * u - 0.02 * v, np.hypot(u - 70, v - 90) > 25
    assert np.abs(filled(np.where(is_known, plane_m, 99), is_known) - plane_m).max() < 0.15


def test_shells_bear_the_user_s_class_names_and_are_held_to_no_tolerance(tmp_path):
    (table := tmp_path / "own.csv").write_text("id,name,match\n1,muro {a},wall\n2,tetto,roof\n3,suolo,ground\n")
    xyz_m, labels = village.scan()
    concept_ids, own = to_concepts(labels, village.TAOPING), load_taxonomy(table)
    masses = [each for each in np.unique(concept_ids).tolist() if each and concept(each).shape == "mass"]
    concept_ids[np.isin(concept_ids, masses)] = concept_named("wall").id
    class_ids = map_ids(concept_ids, hub(), own, warn=False)
    site = model_settlement(Cloud(xyz_m.astype(np.float32)), concept_ids, class_ids, own, name="V").site
    shells = [each for each in site.elements if each.storey]
    assert {"B001 muro {a} 1", "B001 tetto 1"} <= {each.name for each in shells}
    assert {each.survey.tolerance_m for each in shells} == {None}
