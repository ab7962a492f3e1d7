"""The shipped data against the standards that it cites."""

import ifcopenshell.ifcopenshell_wrapper
import openpyxl
import pytest
import rdflib

from hbim.taxonomy import Taxonomy, built_in_names, concepts, hub, load_taxonomy, uniclass_references
from hbim.taxonomy.names import plain
from hbim.taxonomy.ontology import uniclass_titles

SHAPES = {"wall", "slab", "ceiling", "roof", "vault", "arch", "column", "beam", "door", "window", "stair", "railing"}
SHAPES |= {"object", "surface", "plant", "mass", "none"}


def test_the_first_hub_ids_are_fixed():
    names = "wall floor ceiling roof column beam door window stair railing furniture ground vegetation vault other"
    assert [hub().get(i).code for i in range(1, 16)] == names.split()


@pytest.mark.parametrize(
    ("name", "first", "unlabelled", "classes"),
    [
        ("arch", 0, 65535, "arch,column,moldings,floor,door_window,wall,stairs,vault,roof,other"),
        ("s3dis", 0, 65535, "ceiling,floor,wall,beam,column,window,door,table,chair,sofa,bookcase,board,clutter"),
        ("taoping", 1, 0, "Building,Vegetation,Traffic road,Ground,Meadow,Wall,Rock,Car,Others,Bridge,Water"),
    ],
)
def test_ids_follow_the_data_sets(name, first, unlabelled, classes):
    taxonomy = load_taxonomy(name)
    assert [(each.id, each.name) for each in taxonomy.classes] == list(enumerate(classes.split(","), first))
    assert taxonomy.unlabelled_id == unlabelled


def test_rw_mapcd_is_alphabetical():
    classes = load_taxonomy("RW-MAPCD").classes
    assert [(each.id, each.name) for each in classes] == list(enumerate(sorted(each.name for each in classes), 1))
    assert len(classes) == 17


@pytest.mark.parametrize("name", built_in_names())
def test_every_class_has_a_definition_and_a_colour_of_its_own(name):
    taxonomy = load_taxonomy(name)
    assert [each.name for each in taxonomy.classes if not each.definition] == []
    assert len({each.colour for each in taxonomy.classes}) == len(taxonomy.classes)
    assert taxonomy.catch_all
    assert Taxonomy.from_data(taxonomy.to_data()) == taxonomy


def test_the_hub_is_whole_and_no_label_is_ambiguous():
    owners = {}
    for each in concepts().values():
        assert each.shape in SHAPES
        assert {*each.close, each.part_of or each.key} <= concepts().keys()
        assert not each.name_zh.isascii()
        for label in (each.name, each.name_zh, *each.synonyms):
            assert owners.setdefault(plain(label), each.key) == each.key, label
    assert len({each.id for each in concepts().values()}) == len(concepts())


@pytest.mark.parametrize(
    ("label", "key"),
    [("Pillar", "column"), ("STAIRS", "stair"), ("molding", "moulding"), ("斗拱", "bracket_set"), ("arches", "arch"),
     ("Trusses", "truss"), ("balconies", "balcony"), ("Stone-Lion", "stone_lion"),
     ("buttress", "buttress"), (14, "vault")],
)  # fmt: skip
def test_labels_are_found_as_people_type_them(label, key):
    assert hub().find(label).code == key


def test_uniclass_codes_and_titles_are_the_official_ones(shared):
    official = {}
    for table in ("EF_v1_15", "Ss_v1_34", "Pr_v1_34"):
        sheet = openpyxl.load_workbook(shared / f"standards/data/Uniclass2015_{table}.xlsx", read_only=True).active
        official |= {row[0]: row[6].strip() for row in sheet.iter_rows(min_row=4, values_only=True) if row[0]}
    assert dict(uniclass_titles()) == {code: official.get(code) for code in uniclass_titles()}
    uniclass = load_taxonomy("uniclass")
    for each in uniclass.by_code.values():
        assert each.name == official[each.code]
        assert [above.code for above in uniclass.lineage(each.id)] == [
            each.code[:n] for n in range(5, len(each.code) + 1, 3)
        ]


def test_uniclass_covers_the_study():
    codes = (
        "20 25 30 35 37 40 45 50 60 65 70 75 80 25_10 25_30 25_55 30_10 30_20 30_30 30_60 30_60_60 35_10 37_17 40_10"
    )
    codes += " 40_30 50_30 60_40 60_40_37 25_30_25 25_30_95 25_30_97"
    assert {f"EF_{code}" for code in codes.split()} <= load_taxonomy("uniclass").by_code.keys()


def test_noise_is_never_exported_as_uniclass():
    uniclass = load_taxonomy("uniclass")
    noise = uniclass.find("EF_XX")
    assert noise.code == ""
    assert uniclass_references(uniclass, noise.id, uniclass.concept_id(noise.id)) == ()


def test_an_element_keeps_a_code_that_is_finer_than_its_concepts():
    uniclass = load_taxonomy("uniclass")
    references = uniclass_references(uniclass, uniclass.find("EF_25_10_40").id, hub().find("wall").id)
    assert references[0] == ("EF_25_10_40", "Internal walls")


@pytest.mark.parametrize("schema", ["IFC4", "IFC4X3_ADD2"])
def test_ifc_entities_and_types_are_in_the_schema(schema):
    declarations = ifcopenshell.ifcopenshell_wrapper.schema_by_name(schema)
    for each in concepts().values():
        entity, kind = (each.ifc_entity, each.predefined_type) if schema == "IFC4" else each.ifc4x3
        declared = declarations.declaration_by_name(entity)
        assert not declared.is_abstract()
        types = [a.type_of_attribute() for a in declared.all_attributes() if a.name() == "PredefinedType"]
        assert kind in (types[0].declared_type().enumeration_items() if types else [None]), each.key


def test_beo_classes_exist(shared):
    beo = rdflib.Graph().parse(shared / "standards/data/beo.ttl")
    names = {str(iri).partition("#")[2] for iri in beo.subjects(rdflib.RDF.type, rdflib.OWL.Class)}
    assert {each.beo for each in concepts().values() if each.beo} <= names
