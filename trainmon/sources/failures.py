"""Reads what a route's command said as it ended."""

import re

from trainmon.sources.prefixes import without_secrets, without_values
from trainmon.sources.routes import JOB_GONE, NOT_FOUND, RESUME, Route

_LONGEST_REASON = 400
_LACKS_IT = re.compile(rf"{NOT_FOUND}|trainmon\W.*(not found|no such file)|named trainmon", re.I)
_CANNOT_RESUME = re.compile(rf"no such option\W+{RESUME.lstrip('-')}", re.I)
_GONE = re.compile(
    "|".join(
        (
            re.escape(JOB_GONE),
            # The end of a Slurm job or of a container takes the collector with it.
            r"already completing or completed|invalid job id specified|slurm job \d+ has expired",
            r"job is pending execution",  # It was requeued.
            r'in a completed pod|pods "[^"]*" not found',
            r"container \S+ is not running|no such container|exec sessions on running containers",
        )
    ),
    re.I,
)


def lacks_trainmon(said: str) -> bool:
    return bool(_LACKS_IT.search(said))


def cannot_resume(said: str) -> bool:
    return bool(_CANNOT_RESUME.search(said))


def job_is_gone(said: str) -> bool:
    return bool(_GONE.search(said))


def reason_in(said: str, route: Route) -> str:
    """Free of secrets, and without a full stop. Empty if it gave none."""
    lines = [line for line in said.splitlines() if line.strip()]
    own = [line.removeprefix("trainmon: ") for line in lines if line.startswith("trainmon: ")]
    if not own and (known := [text for sign, text in route.explanations if sign.search(said)]):
        return known[0]
    last = own[-1] if own else without_values((lines or [""])[-1])
    return without_secrets(last.strip(), route.secrets)[:_LONGEST_REASON].rstrip(".")
