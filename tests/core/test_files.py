import errno
import uuid

import ifcopenshell.guid
import pytest

from hbim.core.errors import HbimError
from hbim.core.files import refuse_to_replace, staged_file, staged_folder
from hbim.core.ids import global_id


@pytest.mark.parametrize(
    ("fault", "seen"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "full"), HbimError)]
)
def test_a_failed_write_keeps_the_previous_output(tmp_path, fault, seen):
    (tmp_path / "a.txt").write_text("old")
    with pytest.raises(seen), staged_file(tmp_path / "a.txt") as scratch:
        scratch.write_text("half")
        raise fault
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.txt", "old")]


def test_a_folder_appears_only_when_whole(tmp_path):
    with staged_folder(tmp_path / "deep" / "run") as scratch:
        (scratch / "a").write_text("a")
        assert not (tmp_path / "deep").exists()
    assert [path.name for path in tmp_path.rglob("*")] == ["deep", "run", "a"]


def test_an_input_is_recognised_through_a_link(tmp_path):
    (tmp_path / "scan").write_text("points")
    (tmp_path / "link").symlink_to(tmp_path / "scan")
    with pytest.raises(HbimError, match="also an input"):
        refuse_to_replace([tmp_path / "scan"], [tmp_path / "link"])


def test_global_ids_are_uuids_as_ifcopenshell_reads_them():
    assert uuid.UUID(ifcopenshell.guid.expand(global_id("wall", 3))).version == 5
    assert global_id("a", "bc") != global_id("ab", "c")
