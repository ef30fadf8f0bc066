"""What the catalogue says of each run of an installed package."""

from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.accuracy.case import Case

Options = dict[str, bool | int | float | str | list[int] | None]

JOBS = Path(__file__).resolve().parents[1] / "jobs" / "packages"
_VARIABLES = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HOME": "huggingface",
    "KERAS_BACKEND": "torch",
    "KERAS_HOME": "keras",
    "NO_ALBUMENTATIONS_UPDATE": "1",
    "TOKENIZERS_PARALLELISM": "false",
    "WANDB_MODE": "disabled",
    "YOLO_AUTOINSTALL": "false",
    "YOLO_CONFIG_DIR": ".",
    "YOLO_OFFLINE": "true",
    # Without bytecode, each start would compile the packages anew.
    "PYTHONDONTWRITEBYTECODE": "",
}


@dataclass(frozen=True)
class PackageCase:
    name: str
    script: str
    options: Options
    """All that the job takes. Those that a package has go by the package's names."""
    kind: str | None = None
    markers: tuple[str, ...] = ()
    """A piece of text from each statement of the job that counts as the line."""
    functions: tuple[str, ...] = ()
    """Installed code that counts as the line: `path.py:function`, or a whole `path.py`."""
    timed: str | None = None
    """The function that holds the fault, for the timers. Otherwise it is the wait for batches."""
    fix: Options = field(default_factory=dict)
    """The twin's options where it can follow no action."""
    edits: dict[str, Options] = field(default_factory=dict)
    """What follows an action that has neither settings nor a factor, by the action's effect."""
    interval: str | None = None
    """The option that gives the steps from one pause to the next."""
    cycle: int = 1
    """The steps after which the job's pattern repeats, where no option gives them."""

    @property
    def timed_phase(self) -> str:
        """The timers count nothing else beneath these."""
        own = self.kind in ("validation", "checkpoint", "logging")
        return self.kind if own else "fault" if self.timed else "data"

    @property
    def job(self) -> Case:
        return Case(
            self.name,
            JOBS / self.script,
            environment="packages",
            phases={self.timed: self.timed_phase} if self.timed else {},
            # Leaves the model's modules unwrapped, as only the fault is timed.
            compiles=True,
            variables=_VARIABLES,
        )
