import numpy as np
import pytest

from hbim.clouds import read_scan
from hbim.clouds.formats import table
from hbim.core.errors import HbimError
from tests.clouds import samples

ROWS = "500001.25 5600002.5 3.125 200 190 180 7\n500004.5 5600005.75 -6.5 90 80 70 12\n" * 3
XYZ = [[500001.25, 5600002.5, 3.125], [500004.5, 5600005.75, -6.5]] * 3
HEADER = "x y z r g b label\n"
CSV = (HEADER + ROWS).replace(" ", ",")
FORMS = {
    "bare": ROWS,
    "CloudCompare": "//X Y Z R G B Label\n6\n" + ROWS,
    "capitals, CRLF and a BOM": "\ufeff" + CSV.upper().replace("\n", "\r\n"),
    "old Macintosh": CSV.replace("\n", "\r"),
    "semicolons and decimal commas": CSV.replace(",", ";").replace(".", ","),
    "spaces and decimal commas": ROWS.replace(".", ","),
    "quoted decimal commas": "".join(
        f'"{row}"\n' for row in ROWS.replace(".", ",").replace(" ", '","').split("\n")[:-1]
    ),
    "tabs": CSV.replace(",", "\t"),
    "comma and space": CSV.replace(",", ", "),
    "title": "St Mary, north aisle,,,,,,\nSurveyed 12 03 2024\n\n" + CSV,
    "a title of numbers": "3,12,2024\n" + CSV,
    "title and no header": "Surveyed 12 03 2024\n" + ROWS,
    "blank rows": CSV.replace("7\n", "7\n\n,,,,,,\n") + " \n",
    "empty rows of a spreadsheet": CSV.replace("7\n", "7\n,,,,,,\n"),
    "aligned": "  " + (HEADER + ROWS).replace(" ", "    ").replace("\n", "\n  "),
    "trailing delimiter": ROWS.replace("\n", " \n"),
    "trailing comma": CSV.replace("\n", ",\n"),
    "comments": "# made by a scanner\n" + ROWS.replace("7\n", "7\n# next station\n"),
    "no last newline": ROWS.strip(),
    "surveyor's names": "Easting (m),Northing (m),Elevation (m),Red,Green,Blue,Label\n" + ROWS.replace(" ", ","),
    "other order": "label,z,y,x,b,g,r\n"
    + "7,3.125,5600002.5,500001.25,180,190,200\n12,-6.5,5600005.75,500004.5,70,80,90\n" * 3,
    "numbered points": "".join(f"{n + 101} {row}\n" for n, row in enumerate(ROWS.splitlines())),
    "named points": "".join(f"P{n},{row}\n" for n, row in enumerate(CSV.splitlines()[1:])),
}


def read(tmp_path, text, suffix=".txt"):
    (tmp_path / f"a{suffix}").write_bytes(text.encode())
    return read_scan(tmp_path / f"a{suffix}")


@pytest.mark.parametrize("form", FORMS)
def test_text_as_people_save_it(tmp_path, form):
    scan = read(tmp_path, FORMS[form])
    assert (scan.xyz().tolist(), scan.invalid) == (XYZ, 0)
    assert scan.colour().tolist() == [[200, 190, 180], [90, 80, 70]] * 3
    assert scan.field("label").tolist() == [7, 12] * 3


@pytest.mark.parametrize(
    "names",
    [
        "intensity",
        "label",
        "red green blue",
        "nx ny nz",
        "intensity red green blue",
        "red green blue intensity",
        "red green blue label",
        "red green blue nx ny nz",
        "red green blue label nx ny nz",
        "intensity red green blue label",
    ],
)
def test_layouts_without_a_header(tmp_path, names):
    rng = np.random.default_rng(0)
    xyz, grey = rng.normal(size=(3, 300)), rng.integers(20, 230, 300)
    columns = dict(zip(("nx", "ny", "nz"), (xyz / np.linalg.norm(xyz, axis=0)).round(4)))
    columns |= {"red": grey + 20, "green": grey, "blue": grey - 15}
    columns |= {"intensity": rng.integers(0, 256, 300), "label": rng.integers(0, 10, 300).astype(float)}
    rows = samples.table(**dict(zip("xyz", xyz)), **{name: columns[name] for name in names.split()})
    assert read(tmp_path, samples.text_rows(rows)).field_names == names.split()


def test_pts_of_several_blocks(tmp_path):
    scan = read(tmp_path, "2\n1 2 3.5 9 10 20 30\n4 5 6 8 1 2 3\n1\n7 8 9 7 40 50 60\n", ".pts")
    assert scan.xyz().tolist() == [[1, 2, 3.5], [4, 5, 6], [7, 8, 9]]
    assert (scan.field("intensity").tolist(), scan.colour()[2].tolist()) == ([9, 8, 7], [40, 50, 60])


def test_units_in_the_header_are_used(tmp_path):
    assert read(tmp_path, "X [mm];Y [mm];Z [mm]\n1;2;3\n").units_m == (0.001, 0.001)


def test_a_late_fraction_is_not_truncated(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "_BLOCK_BYTES", 1 << 16)
    scan = read(tmp_path, "1 2 3\n" * 50_000 + "1 2 3.5\n")
    assert (len(scan), scan.xyz()[-2:, 2].tolist()) == (50_001, [3, 3.5])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ROWS * 2000 + "500001.25 56000", "Line 12,001 .* has 2 values where 7"),
        (ROWS + "1.5  2.5 200 190 180 7\n", "Line 7 .* has 6 values"),
        (CSV.replace("500001.25", "#REF!", 1), "Line 2 .* '#REF!' where a number"),
        (CSV.replace("500001.25", "about 5", 1), "Line 2 .* 'about 5' where a number"),
        ("x;y;z;a;b;c\n1.234,5;2;3;4;5;6\n", "column x .* '1.234,5'"),
        ("Rechtswert;Hochwert;Höhe\n1;2;3\n", "Rechtswert, Hochwert, Höhe.*Rename"),
        ("x y z my label\n1 2 3 4\n", "5 names .* 4 columns"),
        ("x,y,z\n1,5,2,5,3,5\n", "3 names .* 6 columns"),
        ("ncols 3\nnrows 1\ncellsize 5\n1 2 3\n", "raster"),
        ("x,y,z\n", "no rows of x, y and z"),
        ("1 " * 1001 + "\n", "over 1000 columns"),
    ],
    ids=range(11),
)
def test_what_is_ambiguous_is_named(tmp_path, text, cause):
    with pytest.raises(HbimError, match=cause):
        read(tmp_path, text)
