"""The difference between two JSON values. Counters differ by little, and most fields not at all."""

from typing import Any

import msgspec

from trainmon.recording.format import MOST_RECORD_BYTES, Damaged, Refused

SAME = 0
_DECIMALS = 4
_UNIT = 10_000


def difference(old: Any, new: Any) -> Any:
    kind = type(new)
    if type(old) is kind:
        if old == new:
            return SAME
        if kind is int:
            return new - old
        if kind is float and abs(new - old) < 1e12:
            units = round((new - old) * _UNIT)
            if units and _moved(old, units) == new:
                return units
        if kind is dict and list(old) == list(new):
            return _trimmed(list(map(difference, old.values(), new.values())))
        if kind is list and old and new:
            # An added item is like the one before it.
            parts = list(map(difference, old + new[len(old) - 1 :], new))
            return _trimmed(parts) if len(old) == len(new) else {"~": parts}
    return new if new is None or kind in (str, bool) else {"=": new}


class Patcher:
    """For one patch. It leaves the old value as it is."""

    def __init__(self) -> None:
        self._room = MOST_RECORD_BYTES

    def applied(self, old: Any, patch: Any) -> Any:
        if type(patch) is int:
            if patch == SAME:
                return old
            if type(old) in (int, float):
                return old + patch if type(old) is int else _moved(old, patch)
        elif patch is None or type(patch) in (str, bool):
            return patch
        elif type(patch) is list and type(old) is dict:
            return old | dict(zip(old, map(self.applied, old.values(), patch), strict=False))
        elif type(patch) is list and type(old) is list:
            return [*map(self.applied, old, patch), *old[len(patch) :]]
        elif type(patch) is dict and "=" in patch:
            return patch["="]
        elif type(patch) is dict and type(patch.get("~")) is list and old and type(old) is list:
            return self._resized(old, patch["~"])
        raise Damaged

    def _resized(self, old: list[Any], parts: list[Any]) -> list[Any]:
        items = list(map(self.applied, old, parts))
        for part in parts[len(old) :]:
            items.append(self.applied(items[-1], part))
            # A short patch could otherwise ask for endless copies of a large item.
            self._room -= len(msgspec.json.encode(items[-1]))
            if self._room < 0:
                raise Refused(f"holds a tick of more than {MOST_RECORD_BYTES >> 20} MiB")
        return items


def _moved(old: float, units: int) -> float:
    return round(old + units / _UNIT, _DECIMALS)


def _trimmed(parts: list[Any]) -> list[Any]:
    while parts and type(parts[-1]) is int and parts[-1] == SAME:
        parts.pop()
    return parts
