"""Starts runs from a folder that holds `env/`, and the checkouts of each run.

Those are `NAME/as-is/`, `NAME/fixed/` and `NAME/followed/`. The last one reads an action from
the variable FOLLOWED_ACTION, as JSON with `settings`, `times`, `threads`, `line` and `edit`,
and prints "Followed the action" once it has applied that.
"""

import json
import os
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.accuracy.public.run import Run
from benchmarks.accuracy.running import Job, JobFailed, launched

_CONFIRMATION = b"Followed the action"


@dataclass(frozen=True)
class Programs:
    folder: Path

    @property
    def python(self) -> Path:
        return self.folder / "env" / "bin" / "python"

    def checkout(self, run: Run, version: str = "as-is") -> Path:
        return self.folder / run.name / version

    def started(
        self, run: Run, fixed: bool = False, steps_only: bool = False
    ) -> AbstractContextManager[Job]:
        checkout = self.checkout(run, "fixed" if fixed else "as-is")
        arguments = (fixed and run.fixed_arguments) or run.arguments
        timers = {"steps_only": True} if steps_only else {"program": str(checkout.resolve())}
        return self._launched(run, checkout, arguments, {}, timers)

    def following(
        self, run: Run, flags: list[str], changes: dict[str, object]
    ) -> AbstractContextManager[Job]:
        """Flags alone need no other code than the program's own."""
        checkout = self.checkout(run, "followed" if changes else "as-is")
        variables = {"FOLLOWED_ACTION": json.dumps(changes)} if changes else {}
        arguments = [*run.arguments, *flags]
        return self._launched(run, checkout, arguments, variables, {"steps_only": True})

    def _launched(
        self,
        run: Run,
        checkout: Path,
        arguments: list[str],
        variables: dict[str, str],
        timers: dict[str, object],
    ) -> AbstractContextManager[Job]:
        for needed in (self.python, checkout / run.folder):
            if not needed.exists():
                raise JobFailed(f"{needed} does not exist.")
        path = f"{self.python.parent}{os.pathsep}{os.environ['PATH']}"
        variables = {"PATH": path, **run.variables, **variables}
        command, folder = [self.python, *arguments], checkout / run.folder
        return launched(command, variables, timers, cwd=folder, card=run.card)


def require_confirmation(twin: Job) -> None:
    """A twin that ignored its action would pass for advice that gains nothing."""
    if _CONFIRMATION not in (twin.folder / "output").read_bytes():
        raise twin.failure("confirm that it follows the action")
