"""Takes this machine's paths and name, and the harness's frames, out of ticks."""

import os
import re
from typing import Any

import msgspec

from trainmon.schema.round import TickOrRound

_HARNESS_FILES = ("<timers>", "<driver>")


def neutral(ticks: list[TickOrRound], folders: dict[str, str]) -> list[TickOrRound]:
    """`folders` maps each real folder to its stand-in. It knows no field of a tick by position."""
    stand_ins = {os.path.realpath(real): name for real, name in folders.items()} | folders
    longest_first = sorted(stand_ins, key=len, reverse=True)
    pattern = re.compile(rf"(?<![\w.-])(?:{'|'.join(map(re.escape, longest_first))})(?![\w.-])")

    def clean(value: Any) -> Any:
        match value:
            case str() if value == ticks[0].job.host:
                return "host"
            case str():
                return pattern.sub(lambda found: stand_ins[found[0]], value)
            case list():
                return [clean(each) for each in value if not _is_of_harness(each)]
            case dict():
                return {clean(key): clean(each) for key, each in value.items()}
        return value

    cleaned = clean(msgspec.json.decode(msgspec.json.encode(ticks)))
    return msgspec.json.decode(msgspec.json.encode(cleaned), type=list[type(ticks[0])])


def _is_of_harness(value: Any) -> bool:
    return isinstance(value, dict) and value.get("file") in _HARNESS_FILES
