import threading

from hbim.core import progress
from hbim.core.progress import show_progress, step


def test_a_log_gets_a_line_for_each_outer_step_and_the_count_of_a_long_one(capsys, monkeypatch):
    has_beaten, say = threading.Event(), progress._say

    def noting(bars, line):
        say(bars, line)
        if "2 of 3" in line:
            has_beaten.set()

    monkeypatch.setattr(progress, "_SILENCE_S", 0.01)
    monkeypatch.setattr(progress, "_say", noting)
    threads = threading.active_count()
    with show_progress(), step("Sorting [bold]"), step("Tiles", 3) as advance:
        advance()
        advance()
        assert has_beaten.wait(30)
    said = capsys.readouterr()
    assert said.err.startswith("Sorting [bold] ...\n") and "\n  Tiles: 2 of 3, " in said.err
    assert "Tiles ..." not in said.err and not said.out and threading.active_count() <= threads


def test_a_program_hears_nothing_unless_it_asks(capsys):
    with step("Sorting"):
        pass
    assert capsys.readouterr() == ("", "")
