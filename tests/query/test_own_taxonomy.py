"""A taxonomy that exists only as a CSV, from training to a query."""

import laspy
import numpy as np
import pyshacl
import rdflib

from hbim import pipeline
from hbim.clouds import scan_from_arrays, write_scan
from hbim.taxonomy.ontology import DATA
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
