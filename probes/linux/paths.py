"""Finds which paths exist for a process, without hanging on a dead mount."""

import os
import threading
from collections.abc import Sequence

_PATIENCE, _MOST_STUCK = 0.4, 4
_stuck: list[threading.Thread] = []


def seen_by(pid: int, path: str) -> str:
    return f"/proc/{pid}/{'root' if path.startswith('/') else 'cwd/'}{path}"


def existing_for(pid: int, paths: Sequence[str]) -> set[str]:
    """What is not found in time counts as missing."""
    found: set[str] = set()

    def look() -> None:
        for path in paths:
            if os.path.lexists(seen_by(pid, path)):
                found.add(path)

    _stuck[:] = [each for each in _stuck if each.is_alive()]
    if len(_stuck) < _MOST_STUCK:
        thread = threading.Thread(target=look, daemon=True)
        thread.start()
        thread.join(_PATIENCE)
        if thread.is_alive():
            _stuck.append(thread)
    return found.copy()
