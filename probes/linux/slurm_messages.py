"""Reads why Slurm ended a job from the line that it adds to the standard error of each step.

That needs no accounting, and is known at once. squeue says COMPLETING until the nodes are free.
"""

import re

_ENDED = r"\*\*\* (JOB|STEP) .* CANCELLED AT .*DUE TO"
_STATES = {
    "TIMEOUT": rf"{_ENDED} TIME LIMIT",
    "PREEMPTED": rf"{_ENDED} PREEMPTION",
    "NODE_FAIL": rf"{_ENDED} NODE FAILURE",
    "REQUEUED": rf"{_ENDED} JOB REQUEUE",
    # A step gets this line too when one of its tasks fails, or when the batch script ends.
    "CANCELLED": r"\*\*\* JOB .* CANCELLED AT ",
    "OUT_OF_MEMORY": r"Detected [0-9]+ oom[-_]kill event|^srun: error: .*: Out Of Memory$",
}
"""The first that matches counts: a job may outlive a kill for lack of memory."""


def slurm_state_in(output: str) -> str | None:
    return next((s for s in _STATES if re.search(_STATES[s], output, re.MULTILINE)), None)
