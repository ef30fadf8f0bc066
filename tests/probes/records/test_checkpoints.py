import os
import time

from trainmon.probes.records.checkpoints import Checkpoints
from trainmon.probes.records.places import Folder


def save(path, size, when):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(bytes(size))
    os.utime(path, (when, when))


def test_only_this_runs_checkpoints_are_listed_and_a_removal_is_noticed(tmp_path):
    now, folder = time.time(), tmp_path / "checkpoints"
    save(folder / "old.pt", 50, now - 500)
    save(folder / "notes.txt", 50, now - 5)
    for number in (1, 2, 3):
        save(folder / f"step-{number}" / "weights", 100 * number, now - 100 + 20 * number)
    checkpoints = Checkpoints(os.getpid(), since=now - 105)
    saving = checkpoints.look([Folder(str(tmp_path))], ranks=1)
    assert [each.bytes for each in saving.checkpoints] == [100, 200, 300]
    assert (saving.folder, saving.deletes_older) == (str(folder), False)
    assert saving.free_bytes > 0
    (folder / "step-1" / "weights").unlink()
    (folder / "step-1").rmdir()
    assert checkpoints.look([], ranks=1).deletes_older


def test_more_than_the_process_has_written_is_another_jobs(tmp_path):
    with (tmp_path / "model.pt").open("wb") as file:
        file.truncate(1 << 40)
    assert Checkpoints(os.getpid(), since=0).look([Folder(str(tmp_path))], ranks=1) is None
