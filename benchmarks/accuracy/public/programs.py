"""Starts runs from a folder that holds `env/`, and `NAME/as-is/` and `NAME/fixed/` for each."""

import os
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.accuracy.public.run import Run
from benchmarks.accuracy.running import Job, JobFailed, launched


@dataclass(frozen=True)
class Programs:
    folder: Path

    @property
    def python(self) -> Path:
        return self.folder / "env" / "bin" / "python"

    def checkout(self, run: Run, fixed: bool = False) -> Path:
        return self.folder / run.name / ("fixed" if fixed else "as-is")

    def started(
        self, run: Run, fixed: bool = False, steps_only: bool = False
    ) -> AbstractContextManager[Job]:
        checkout = self.checkout(run, fixed)
        for needed in (self.python, checkout / run.folder):
            if not needed.exists():
                raise JobFailed(f"{needed} does not exist.")
        arguments = (fixed and run.fixed_arguments) or run.arguments
        path = f"{self.python.parent}{os.pathsep}{os.environ['PATH']}"
        timers = {"steps_only": True} if steps_only else {"program": str(checkout.resolve())}
        variables = {"PATH": path, **run.variables}
        return launched([self.python, *arguments], variables, timers, cwd=checkout / run.folder)
