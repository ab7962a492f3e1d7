"""The manual and the examples against the product."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from hbim.cli import app

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands_in(page):
    text = page.read_text(encoding="utf-8").replace("\\\n", "")
    fenced = "".join(re.findall(r"```sh\n(.*?)```", text, re.S))
    lines = [*re.findall(r"^hbim .*", fenced, re.M), *re.findall(r"^    (hbim .*)", text, re.M)]
    return [shlex.split(line, comments=True)[1:] for line in lines]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_parses_and_every_link_leads_somewhere(page):
    for words in commands_in(page):
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context("hbim", words)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings], (
            target,
            anchor,
        )


def test_the_tutorial_runs_from_start_to_end(cli, tmp_path):
    for words in commands_in(ROOT / "docs" / "tutorial.md"):
        done = cli(*words, cwd=tmp_path)
        assert done.returncode == 0, (words, done.stdout, done.stderr)
    assert "IFCWALL" in (tmp_path / "house-2x3.ifc").read_text()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("custom_taxonomy", "Mur"),
        ("export_for_revit", r"(\d+) of \1 rules pass"),
        ("map_labels", r"Pillar +EF_20_10"),
        ("query_with_sparql", r"Wall .* m2, LOA"),
        ("segment_under_uniclass", "Walls"),
        ("village", "detached"),
    ],
)
def test_an_example_runs_from_any_folder(tmp_path, name, expected):
    command = [sys.executable, "-X", "utf8", ROOT / "examples" / f"{name}.py"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", cwd=tmp_path)
    assert done.returncode == 0 and re.search(expected, done.stdout), done.stdout + done.stderr
