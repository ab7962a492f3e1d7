"""A taxonomy that exists only as a CSV, from training to a query."""

import laspy
import numpy as np
import pyshacl
import pytest
import rdflib

from hbim import pipeline
from hbim.clouds import scan_from_arrays, write_scan
from hbim.core.errors import HbimError
from hbim.export.ifc import write_ifc
from hbim.export.rdf import write_graph
from hbim.taxonomy import load_taxonomy
from hbim.taxonomy.ontology import DATA
from hbim.taxonomy.sites import map_site
from tests.export.sites import house, scanned

TABLE = """id,name,parent,match
10,Mur,,wall
11,Pignon,Mur,
20,Dallage,,floor
73,Voûte,,arch:vault
100,Pillar,,
300,Coffre,,
"""
CLASS_OF = {"Wall 1": 10, "Wall 2": 10, "Wall 3": 11, "Wall 4": 11, "Floor 1": 20, "Vault 1": 73, "Column 1": 100}


def test_a_csv_goes_through_train_segment_run_map_and_query(tmp_path):
    site, table, scan = house(), tmp_path / "abbaye.csv", tmp_path / "abbaye.laz"
    table.write_text(TABLE, encoding="utf-8")
    cloud, rows = scanned(site, per_m2=300, noise_m=0.002)
    labels = np.array([(CLASS_OF | {"Furniture 1": 300}).get(each.name, 0) for each in site.elements], np.uint16)[rows]
    xyz_m, labels = cloud.xyz_m[labels > 0], labels[labels > 0]
    write_scan(scan_from_arrays(xyz_m, fields={"label": labels}), scan)

    pipeline.train(scan, tmp_path / "abbaye.model", taxonomy=table, label_field="label", preset="fast")
    pipeline.segment(scan, tmp_path / "own.laz", model=tmp_path / "abbaye.model")
    assert (laspy.read(tmp_path / "own.laz").class_id == labels).mean() > 0.85
    pipeline.segment(scan, tmp_path / "arch.laz", model=tmp_path / "abbaye.model", taxonomy="arch")
    assert (laspy.read(tmp_path / "arch.laz").class_id[np.isin(labels, (10, 11))] == 5).mean() > 0.85

    run = pipeline.run(scan, tmp_path / "run", taxonomy=table, label_field="label").folder
    table.unlink()  # A run carries its taxonomy.
    conforms, _, report = pyshacl.validate(
        rdflib.Graph().parse(run / "graph.ttl"), shacl_graph=str(DATA / "ontology/shapes.ttl")
    )
    assert conforms, report

    def classes(source, term):
        return sorted(
            row["c"] for row in pipeline.query(source, f"SELECT ?c {{ ?e a {term} ; hbim:className ?c }}").records()
        )

    assert classes(run, "my:Mur") == classes(run, "uniclass:EF_25_10") == ["Mur", "Mur", "Pignon", "Pignon"]
    assert classes(run, "hbim:Other") == ["Coffre"]
    assert classes(pipeline.map_run(run, "rw-mapcd", tmp_path / "mapped"), "hbim:Wall") == ["Wall"] * 4


@pytest.mark.parametrize("name", ["graph.ttl", "model.ifc"])
def test_the_graph_and_the_model_know_every_class_and_its_parent(tmp_path, name):
    rows = "1,Muratura,,wall\n2,Aperture,,\n3,Porta,2,door\n4,Finestra,2,window\n5,Volta à botte,,vault\n"
    unused = "".join(f"{n},Trave d'angolo {n},,beam\n" for n in range(100, 400))  # More than one IFC text holds.
    (tmp_path / "mine.csv").write_text(f"id,name,parent,match\n{rows}6,Contrafforte,1,buttress\n{unused}", "utf-8")
    site, path = map_site(house(), load_taxonomy(tmp_path / "mine.csv")), tmp_path / name
    (write_ifc if name == "model.ifc" else write_graph)(site, path)
    counts = {"Muratura": 4, "Aperture": 3, "Volta_à_botte": 1, "Contrafforte": 0}
    for term, count in counts.items():
        assert pipeline.query(path, f"SELECT (COUNT(?e) AS ?n) {{ ?e a my:{term} }}").records() == [{"n": count}]
    with pytest.raises(HbimError, match="nearest are: my:Contrafforte"):
        pipeline.query(path, "ASK { ?e a my:Contraforte }")
