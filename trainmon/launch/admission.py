"""The variables by which a job admits one sampler, and says where it is recorded."""

import os
from collections.abc import Mapping
from pathlib import Path

from trainmon.probes.linux import procfs
from trainmon.probes.linux.tree import ProcessTree
from trainmon.probes.ranks.supervised import ADMIT, recorder_of

RECORDING = "TRAINMON_RECORDING"
HOOK_FOLDER = Path(__file__).resolve().parents[1] / "admit"
_START_TIME = 19


def admitting(sampler: int, environment: Mapping[str, str] = os.environ) -> dict[str, str]:
    """That environment, for a job that `sampler` and its children may read."""
    started = (procfs.read(f"/proc/{sampler}/stat") or "").rpartition(")")[2].split()[_START_TIME]
    path = os.pathsep.join(filter(None, (str(HOOK_FOLDER), environment.get("PYTHONPATH"))))
    return {**environment, "PYTHONPATH": path, ADMIT: f"{sampler}:{started}"}


def recording_in_place_of(pid: int) -> Path | None:
    """The file that `trainmon run` is writing for a job whose memory we may not read."""
    for each in (pid, *ProcessTree().descendants(pid)):
        if named := (procfs.environment(each, (RECORDING,)) or {}).get(RECORDING):
            if procfs.may_read_memory(each):
                return None
            path = being_written(Path(named), recorder_of(each))
            return path if path.is_file() and os.access(path, os.R_OK) else None
    return None


def being_written(first: Path, recorder: int | None) -> Path:
    """The recorder's present file. Another run's may have one of the later names too."""
    later = f"{first.resolve().with_suffix('')}-"
    folder = f"/proc/{recorder}/fd"
    paths = (procfs.link(f"{folder}/{each}") or "" for each in procfs.numbered(folder) or ())
    return next((Path(path) for path in paths if path.startswith(later)), first)
