"""The variables by which a job admits one sampler, and says where it is recorded."""

import os
from pathlib import Path

from trainmon.probes import procfs

RECORDING = "TRAINMON_RECORDING"
HOOK_FOLDER = Path(__file__).resolve().parents[1] / "admit"
_START_TIME = 19


def admitting(sampler: int) -> dict[str, str]:
    """Our environment, for a job that `sampler` and its children may read."""
    started = (procfs.read(f"/proc/{sampler}/stat") or "").rpartition(")")[2].split()[_START_TIME]
    path = os.pathsep.join(filter(None, (str(HOOK_FOLDER), os.environ.get("PYTHONPATH"))))
    return {**os.environ, "PYTHONPATH": path, "TRAINMON_ADMIT": f"{sampler}:{started}"}


def numbered(path: Path, number: int) -> Path:
    """A script may start several trainers in turn, and each gets a file."""
    return path if number == 1 else path.with_stem(f"{path.stem}-{number}")


def recording_in_place_of(pid: int) -> Path | None:
    """The file that `trainmon run` is writing for a job whose memory we may not read."""
    named = (procfs.environment(pid, (RECORDING,)) or {}).get(RECORDING)
    if not named or procfs.may_read_memory(pid):
        return None
    number = 1
    while numbered(Path(named), number + 1).exists():
        number += 1
    path = numbered(Path(named), number)
    return path if os.access(path, os.R_OK) else None
