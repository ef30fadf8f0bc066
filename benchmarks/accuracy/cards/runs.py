"""The runs of this group, and where their programs are."""

from pathlib import Path

from msgspec.structs import replace

from benchmarks.accuracy.cuda_cases import JOBS, ON_FRAMEWORKS
from benchmarks.accuracy.environments import interpreter
from benchmarks.accuracy.public.programs import Programs
from benchmarks.accuracy.public.run import Run, all_runs
from benchmarks.accuracy.storage import capture_path

_CAPTURES = Path(__file__).resolve().parent / "captures"
_PUBLIC = {
    "cleanrl-ppo": [],
    "examples-vae": [],
    "makemore": ["--device", "cuda"],
    "nanogpt": ["--device=cuda"],
    "pygcn": [],
    "pytorch-cifar": [],
    "pytorch-gan-dcgan": [],
    "srcnn": [],
    "td3": [],
    "transe": ["--cuda"],
}
"""With the flags that ask each for a GPU. Most take one if it is there."""


class FrameworkJobs(Programs):
    """Our own scripts, which `make test-gpu` runs too."""

    def __init__(self) -> None:
        super().__init__(JOBS)

    @property
    def python(self) -> Path:
        return interpreter("packages")

    def checkout(self, run: Run, version: str = "as-is") -> Path:
        return self.folder


def card_runs() -> list[Run]:
    runs = [_framework_run(name, script) for name, script in ON_FRAMEWORKS.items()]
    public = {run.name: run for run in all_runs()}
    for name, flags in _PUBLIC.items():
        runs.append(replace(public[name], arguments=[*public[name].arguments, *flags]))
    return [replace(run, card=card) for run in runs for card in ("slow", "fast")]


def name_of(run: Run) -> str:
    return f"{run.name}-{run.card}"


def path_of(run: Run) -> Path:
    return capture_path(_CAPTURES, name_of(run))


def _framework_run(name: str, script: Path) -> Run:
    return Run(
        name=name,
        repository="",
        commit="",
        folder="",
        arguments=[script.name],
        variables={"OMP_NUM_THREADS": "1"},
        setup="",
        fix="",
        kinds=[],
        lines=[],
        cycle=1,
        fixed_cycle=1,
        backwards_per_step=1,
    )
