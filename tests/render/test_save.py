import errno
import os

import pytest

from tests.support import ticks as t
from trainmon.errors import UserError
from trainmon.render.formats import render
from trainmon.render.save import save_as, save_here


def test_saving_twice_in_one_second_keeps_both(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = [save_here(7, content).path for content in "abc"]
    assert [path.read_text() for path in paths] == ["a", "b", "c"]
    assert {path.stat().st_mode & 0o777 for path in paths} == {0o600}


def test_a_deleted_current_folder_sends_the_report_home(tmp_path, monkeypatch):
    (tmp_path / "gone").mkdir()
    monkeypatch.chdir(tmp_path / "gone")
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "gone").rmdir()
    saved = save_here(7, "report")
    assert (saved.path.parent, saved.path.read_text()) == (tmp_path, "report")
    assert "current folder" in saved.problem


def test_a_link_is_followed_and_the_report_is_private(tmp_path):
    (tmp_path / "real").touch(0o644)
    (tmp_path / "link").symlink_to("real")
    save_as(tmp_path / "link", "report", "text")
    assert (tmp_path / "real").read_text() == "report"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600


def test_a_full_disk_leaves_the_old_file_whole_and_no_scraps(tmp_path, monkeypatch):
    def full(_descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    (tmp_path / "a.json").write_text(old := render(t.report_of(t.job(t.COMPUTING)), "json"))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UserError, match="no space left"):
        save_as(tmp_path / "a.json", "new", "json")
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("a.json", old)]
