import errno
import os

import pytest

from tests.support import ticks as t
from trainmon.cli.output import deliver
from trainmon.errors import UserError
from trainmon.render.formats import render
from trainmon.render.save import save_as, save_here


def test_saving_twice_in_one_second_keeps_both(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = [save_here(7, content).path for content in "abc"]
    assert [path.read_text()[0] for path in paths] == ["a", "b", "c"]
    assert {path.stat().st_mode & 0o777 for path in paths} == {0o600}


def test_a_deleted_current_folder_sends_the_report_home(tmp_path, monkeypatch):
    (tmp_path / "gone").mkdir()
    monkeypatch.chdir(tmp_path / "gone")
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "gone").rmdir()
    saved = save_here(7, "report")
    assert (saved.path.parent, saved.path.read_text().split()[0]) == (tmp_path, "report")
    assert "current folder" in saved.problem


def test_a_link_is_followed_and_the_report_is_private(tmp_path):
    (tmp_path / "real").touch(0o644)
    (tmp_path / "link").symlink_to("real")
    save_as(tmp_path / "link", "report", "text")
    assert (tmp_path / "real").read_text().startswith("report\n")
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600


def test_a_full_disk_leaves_the_old_file_whole_and_no_scraps(tmp_path, monkeypatch):
    def full(_descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    saved = save_as(tmp_path / "a.json", render(t.report_of(t.job(t.COMPUTING)), "json"), "json")
    old = saved.path.read_text()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UserError, match="no space left"):
        save_as(tmp_path / "a.json", "new", "json")
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("a.json", old)]


def test_a_report_that_no_folder_takes_is_printed(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("HOME", str(tmp_path / "gone"))
    with monkeypatch.context() as briefly:  # pytest itself needs the temporary folder.
        briefly.setattr("tempfile.tempdir", str(tmp_path / "gone"))
        with pytest.raises(UserError, match=r"folder does not exist.*on standard output instead"):
            deliver("report\n", "text", tmp_path / "gone" / "a.txt")
    assert capfd.readouterr().out == "report\n"


def test_notes_added_during_the_watch_are_kept_and_the_report_too(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("HOME", str(tmp_path))
    path = save_as(tmp_path / "a.md", "old\n", "md").path
    path.write_text(noted := f"My notes\n{path.read_text()}")
    with pytest.raises(SystemExit, match="2"):
        deliver("new\n", "md", path)
    (rescued,) = tmp_path.glob("trainmon-*.md")
    assert (path.read_text(), rescued.read_text().split()[0]) == (noted, "new")
    assert f"the report is in {rescued}" in capfd.readouterr().err
