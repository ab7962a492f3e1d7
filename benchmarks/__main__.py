"""Print every figure as a Markdown table: `python -m benchmarks [SUITE...]`. Run it on a quiet machine."""

import argparse
import importlib
import os
import platform
import tempfile
from pathlib import Path

from benchmarks.harness import DATA

SUITES = (
    "speed",
    "forest",
    "ingredients",
    "labelling",
    "reconstruction",
    "exports",
    "viewer",
    "twin",
    "kpsg",
    "mk3dnet",
    "views",
    "villages",
    "readers",
    "taxonomies",
    "commands",
)
LONG_SUITES = ("scale", "kpsg_accuracy", "mk3dnet_accuracy")  # Half an hour or more each.

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument(
    "suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)} (the default), {', '.join(LONG_SUITES)}"
)
parser.add_argument("--keep", type=Path, metavar="DIR", help="work in this new folder, and keep its files")
arguments = parser.parse_args()
if unknown := set(arguments.suites) - {*SUITES, *LONG_SUITES}:
    parser.error(f"there is no suite {', '.join(unknown)}")
if not DATA.is_dir():
    parser.error(f"the evaluation data is not in {DATA}; set HBIM_SHARED to the folder that holds data/ and tools/")

print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
for suite in arguments.suites or SUITES:
    print(f"\n## {suite}\n\n| Figure | Measured | Target | | Detail |\n| --- | ---: | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as temporary:
        scratch = arguments.keep / suite if arguments.keep else Path(temporary)
        scratch.mkdir(parents=True, exist_ok=True)
        for figure in importlib.import_module(f"benchmarks.{suite}").figures(scratch):
            print(figure, flush=True)
