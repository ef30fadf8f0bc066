"""Lists the checkpoints that this process has written. None of them is opened."""

import ctypes
import os
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, pairwise
from typing import NamedTuple

from trainmon.probes.linux import procfs
from trainmon.probes.linux.job_files import may_read
from trainmon.probes.linux.paths import seen_by
from trainmon.probes.masking.patterns import mask_text
from trainmon.probes.records.places import Folder
from trainmon.schema.records import Saved, Saving

_FILE = re.compile(
    r"\.(?:pth?|ckpt|safetensors|pth\.tar|keras)$|^(?:checkpoint|ckpt).*\.(?:tar|pkl)$"
)
_FOLDER = re.compile(r"(?:checkpoint|ckpt|epoch|(?:global_)?step|iter)[-_=]?(\d{1,12})")
_HOLDERS = ("checkpoints", "checkpoint", "ckpt", "ckpts", "weights")
_MOST_ENTRIES = 2000  # Of a folder. One with more holds data.
_MOST_FILES = 256  # Of one checkpoint, which may have a shard for each rank.
_KEPT = 12  # Checkpoints, which are enough for a period and a size.
_TOGETHER = 0.25  # Seconds between the files of one save, such as a model's and an optimizer's.
_SLOWEST_SAVE = 1e6  # Bytes a second. A file that seems to have taken longer was written again.
_SLOWEST_FLUSH = 5e7  # Bytes a second. A later change of its name or mode is no part of the save.
_AT_FDCWD, _NO_FOLLOW, _STATX_BTIME, _BTIME_AT = -100, 0x100, 0x800, 80
_LIBC = ctypes.CDLL(None)


class Checkpoint(NamedTuple):
    end: float
    start: float | None
    """None if the file system keeps no birth times, or the file was overwritten."""
    bytes: int
    name: str
    step: int | None = None
    is_overwritten: bool = False


class Checkpoints:
    def __init__(self, pid: int, since: float) -> None:
        self._pid, self._since = pid, since
        self.folder: Folder | None = None
        self.saves: list[Checkpoint] = []
        """The latest, oldest first."""
        self._seen: dict[str, Checkpoint] = {}
        self._deletes: bool | None = None

    def look(self, candidates: Sequence[Folder], ranks: int) -> Saving | None:
        """The folder is the first of the `candidates` that this process is seen to save to."""
        for folder in [self.folder] if self.folder else self._with_holders(candidates):
            found = self._list(folder.path)
            if folder is self.folder or folder.is_declared or self._wrote(found, ranks):
                self.folder, self.saves = folder, _joined(found)[-_KEPT:]
                self._compare(found)
                return self._saving(folder)
        return None

    def _with_holders(self, candidates: Sequence[Folder]) -> Iterator[Folder]:
        for folder in candidates:
            yield folder
            yield from (Folder(os.path.join(folder.path, name)) for name in _HOLDERS)

    def _wrote(self, found: list[Checkpoint], ranks: int) -> bool:
        """Another job may be saving to a folder that this one only names."""
        written = procfs.counters(f"/proc/{self._pid}/io").get("wchar", 0)
        return bool(found) and ranks * written >= sum(each.bytes for each in found)

    def _list(self, path: str) -> list[Checkpoint]:
        """Oldest first."""
        found = []
        for entry in self._entries(seen_by(self._pid, path), _MOST_ENTRIES):
            numbered = _FOLDER.fullmatch(entry.name)
            if not (numbered or _FILE.search(entry.name)) or entry.is_symlink():
                continue
            with suppress(OSError):
                modified, before = entry.stat().st_mtime, self._seen.get(entry.name)
                if before and modified <= before.end < self.saves[-1].end:
                    found.append(before)  # Only the latest may still be growing.
                elif modified >= self._since:
                    found.append(self._read(entry, int(numbered[1]) if numbered else None))
        return sorted((each for each in found if each.bytes), key=lambda each: each.end)

    def _read(self, entry: os.DirEntry[str], step: int | None) -> Checkpoint:
        parts = self._entries(entry.path, _MOST_FILES) if entry.is_dir() else [entry]
        inner = [
            f for each in parts if each.is_dir() for f in self._entries(each.path, _MOST_FILES)
        ]
        files = [each.stat(follow_symlinks=False) for each in (*parts, *inner) if each.is_file()]
        end = max(map(_finished, files), default=0.0)
        size, born = sum(each.st_size for each in files), _birth_time(entry.path)
        again = born is not None and (born < self._since or end - born > 1 + size / _SLOWEST_SAVE)
        start = None if again or born is None else min(born, end)
        return Checkpoint(end, start, size, entry.name, step, again)

    def _entries(self, path: str, most: int) -> list[os.DirEntry[str]]:
        with suppress(OSError, ValueError):
            if may_read(self._pid, os.stat(path)):
                with os.scandir(path) as entries:
                    return list(islice(entries, most))
        return []

    def _compare(self, found: list[Checkpoint]) -> None:
        """Learns whether checkpoints add up."""
        now = {each.name: each for each in found}
        if self._seen.keys() - now.keys() or (found and all(e.is_overwritten for e in found)):
            self._deletes = True
        elif self._deletes is None and _reach_back(_joined(found), self._since):
            self._deletes = False
        self._seen = now

    def _saving(self, folder: Folder) -> Saving:
        free = None
        with suppress(OSError, ValueError):
            disk = os.statvfs(seen_by(self._pid, folder.path))
            free = disk.f_bavail * disk.f_frsize
        return Saving(
            folder=mask_text(folder.path),
            free_bytes=free,
            checkpoints=tuple(Saved(round(each.end, 3), each.bytes) for each in self.saves),
            deletes_older=self._deletes if folder.deletes_older is None else folder.deletes_older,
        )


def _finished(file: os.stat_result) -> float:
    """A file that is written under another name is done when it has been renamed."""
    is_part_of_it = 0 < file.st_ctime - file.st_mtime < file.st_size / _SLOWEST_FLUSH
    return file.st_ctime if is_part_of_it else file.st_mtime


def _reach_back(saves: list[Checkpoint], since: float) -> bool:
    """Several are there, and they cover most of the process's life."""
    return len(saves) > 2 and saves[0].end - since < saves[-1].end - saves[0].end


def _joined(files: list[Checkpoint]) -> list[Checkpoint]:
    saves = files[:1]
    for before, each in pairwise(files):
        if (each.start or each.end) - before.end < _TOGETHER:
            saves[-1] = saves[-1]._replace(end=each.end, bytes=saves[-1].bytes + each.bytes)
        else:
            saves.append(each)
    return saves


def _birth_time(path: str) -> float | None:
    """Python's `stat` lacks it on Linux."""
    status, statx = ctypes.create_string_buffer(256), getattr(_LIBC, "statx", None)
    if not statx or statx(_AT_FDCWD, os.fsencode(path), _NO_FOLLOW, _STATX_BTIME, status):
        return None
    (known,) = struct.unpack_from("I", status)
    seconds, nanoseconds = struct.unpack_from("qI", status, _BTIME_AT)
    return seconds + nanoseconds / 1e9 if known & _STATX_BTIME and seconds else None
