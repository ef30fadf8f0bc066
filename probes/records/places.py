"""Finds where a job keeps its records, by its variables and its open files."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from trainmon.frameworks.catalogue import declared_for
from trainmon.frameworks.records import EVENT_FILES, SAVERS
from trainmon.probes.cpython.frames import Scope
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.cpython.objects import Objects
from trainmon.probes.linux import procfs
from trainmon.probes.training.paths import children, follow
from trainmon.probes.training.roots import CallStack, variables

_NAMES_AN_OUTPUT = re.compile(
    r"(?:^|_)(?:out(?:put)?|save|ckpt|checkpoint|logs?|work|run|exp|results?|model|metrics|csv)"
    r"s?_?(?:dir|path|folder|root|file|$)",
    re.IGNORECASE,
)
_HOLDS_SETTINGS = re.compile(r"args|opts?|options|cfg|conf(?:ig)?|hparams|flags", re.IGNORECASE)
_TEXT_LOG = re.compile(r"\.(?:log|txt|out|err|csv|jsonl)$")
_STANDARD_STREAMS = (1, 2)
_MOST_DESCRIPTORS = 256  # Logs are opened early, before a loader's thousands of sockets.
_MOST_FILES, _MOST_FOLDERS = 8, 12  # More would each get too little of the bounds.
_LONGEST_PATH, _MOST_PARTS = 4096, 64


class Folder(NamedTuple):
    path: str
    is_declared: bool = False
    """A framework saves there."""
    stops_training: bool = False
    """It is known not to save in the background."""
    deletes_older: bool | None = None


class Places(NamedTuple):
    event_files: Sequence[str] = ()
    text_logs: Sequence[str] = ()
    folders: Sequence[Folder] = ()
    """Where checkpoints may be, the likeliest first."""


def places_of(pid: int, objects: Objects | None, stacks: Sequence[CallStack]) -> Places:
    """`stacks` are those of its threads, the main one first."""
    written = dict(_open_for_writing(pid))
    events = [path for path in written.values() if "tfevents" in os.path.basename(path)]
    texts = [
        path for n, path in written.items() if n in _STANDARD_STREAMS or _TEXT_LOG.search(path)
    ]
    named: list[str] = []
    folders: list[Folder] = []
    if objects and stacks:
        frames = [each for stack in stacks for each in stack]
        events += _event_files(objects, frames)
        folders += _declared_folders(objects, frames)
        named += _named_paths(objects, stacks[0])
    texts += filter(_TEXT_LOG.search, named)
    # A name may be that of a folder, or of a file in it.
    beside = (os.path.dirname(each) for each in (*named, *events, *texts))
    folders += map(Folder, dict.fromkeys(filter(None, (*named, *beside))))
    # The same file may be both open and named.
    events = list({os.path.split(each)[1] + _parent(each): each for each in events}.values())
    texts = list({os.path.basename(each): each for each in texts}.values())
    return Places(
        events[-_MOST_FILES:], texts[:_MOST_FILES], [*folders[:_MOST_FOLDERS], Folder(".")]
    )


def path_at(objects: Objects, address: int) -> str | None:
    """What a str, bytes or a pathlib path holds."""
    kind, memory = objects.kind(address), objects.memory
    with suppress(Unreadable):
        if kind.name == "str":
            return objects.text(address, _LONGEST_PATH)
        if kind.name == "bytes":
            return os.fsdecode(
                memory.read(address + 32, min(memory.word(address + 16), _LONGEST_PATH))
            )
        if "PurePath" in kind.bases:
            # Its slots differ between versions, but the first list among them has the parts.
            slots = memory.words(address + 16, (kind.size - 16) // 8)
            lists = (each for each in slots if objects.kind(each).name == "list")
            return os.path.join("", *map(objects.text, objects.items(next(lists, 0), _MOST_PARTS)))
    return None


def _parent(path: str) -> str:
    return os.path.basename(os.path.dirname(path))


def _open_for_writing(pid: int) -> Iterator[tuple[int, str]]:
    for number in sorted(procfs.numbered(f"/proc/{pid}/fd") or ())[:_MOST_DESCRIPTORS]:
        path = procfs.link(link := f"/proc/{pid}/fd/{number}") or ""
        with suppress(OSError):
            # The link's own mode is that of the descriptor.
            if (
                path.startswith("/")
                and not path.startswith("/dev/")
                and os.lstat(link).st_mode & 0o200
            ):
                yield number, path


def _event_files(objects: Objects, frames: CallStack) -> Iterator[str]:
    for address, code in frames:
        if declared := declared_for(code.file, EVENT_FILES):
            with suppress(Unreadable):
                found = follow(objects, Scope(objects, address, code), declared)
                if path := path_at(objects, found):
                    yield path


def _declared_folders(objects: Objects, frames: CallStack) -> Iterator[Folder]:
    for address, code in frames:
        if not (saver := declared_for(code.file, SAVERS)):
            continue
        with suppress(Unreadable):
            scope = Scope(objects, address, code)
            if path := path_at(objects, follow(objects, scope, saver.folder)):
                keeps = objects.integer(follow(objects, scope, saver.keeps))
                in_background = saver.in_background and follow(objects, scope, saver.in_background)
                yield Folder(path, True, not in_background, keeps is not None and keeps > 0)
                return


def _named_paths(objects: Objects, stack: CallStack) -> Iterator[str]:
    for name, address in variables(objects, stack):
        found = {name: address}
        if _HOLDS_SETTINGS.fullmatch(name):
            with suppress(Unreadable):
                found = children(objects, address)
        for key, value in found.items():
            if _NAMES_AN_OUTPUT.search(key) and (path := path_at(objects, value)):
                yield path
