"""The cases that need a real NVIDIA GPU. `make test-gpu` runs them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.accuracy.case import Case
from trainmon.schema.report import Report

JOBS = Path(__file__).resolve().parent / "jobs" / "cuda"
STORYTELLER, EQUILIBRIUM = JOBS / "storyteller.py", JOBS / "equilibrium.py"
_COPY = {"batch_transfer": ("scans.to(DEVICE)",)}

ON_FRAMEWORKS = {
    "transformers": JOBS / "novelist.py",
    "lightning": JOBS / "composer.py",
    "timm": JOBS / "lichens.py",
    "fsdp2": JOBS / "chronicler.py",
}
"""They keep a real card busy. The group in cards/ runs them on simulated ones."""

_case = partial(Case, device="cuda", watch_seconds=8)

PARTS = {
    "healthy": [
        _case("cuda-healthy-harmless-sync", STORYTELLER, arguments=("--read-loss",)),
        _case("cuda-healthy-full-memory", STORYTELLER, arguments=("--fill-cache",)),
        _case("cuda-healthy-fp32", STORYTELLER, arguments=("--fp32",)),
        _case("cuda-healthy-accelerate", JOBS / "captioner.py", num_workers=2),
        _case("cuda-healthy-compiled", EQUILIBRIUM, arguments=("--compile",), compiles=True),
        _case("cuda-healthy-long-step", EQUILIBRIUM, arguments=("--long",), watch_seconds=14),
        _case("cuda-healthy-full-queue", JOBS / "gardener.py"),
        _case("cuda-healthy-overlapped", JOBS / "ranker.py", arguments=("--fixed",)),
    ],
    "host": [
        _case(
            "cuda-starved",
            JOBS / "flowers.py",
            {"slow_workers": ("Image.open(",)},
            batch_size=32,
            num_workers=2,
            epoch_steps=20_000,
        ),
        _case("cuda-sync-before-host-work", JOBS / "ranker.py", {"sync_point": ("loss.item()",)}),
        _case("cuda-sync-in-a-condition", JOBS / "guarded.py", {"sync_point": ("elif not torch",)}),
        _case("cuda-launch-bound", JOBS / "narrow.py", {"host_bound": ()}),
        _case("cuda-checkpoint", STORYTELLER, {"checkpoint": ("latest.pt",)}, ("--save-often",)),
    ],
    "card": [
        _case("cuda-link-saturated", JOBS / "volumes.py", _COPY),
        _case("cuda-pageable-copies", JOBS / "volumes.py", _COPY, ("--pageable",)),
        _case(
            "cuda-memory-creep",
            STORYTELLER,
            {"memory_pressure": ()},
            ("--keep-samples",),
            watch_seconds=10,
        ),
        _case(
            "cuda-another-job",
            STORYTELLER,
            {"gpu_degraded": ()},
            ("--read-loss",),
            neighbour=(JOBS / "gardener.py",),
        ),
        _case("cuda-cpu-by-mistake", JOBS / "misplaced.py", {"gpu_unused": ()}),
        _case("cuda-cpu-with-a-context", JOBS / "misplaced.py", {"gpu_unused": ()}, ("--warm-up",)),
    ],
    "frameworks": [_case(f"cuda-healthy-{name}", job) for name, job in ON_FRAMEWORKS.items()],
}
CUDA = [case for cases in PARTS.values() for case in cases]
NEEDS = {
    "cuda-healthy-accelerate": "accelerate",
    "cuda-healthy-compiled": "triton",
    "cuda-healthy-transformers": "transformers",
    "cuda-healthy-lightning": "lightning",
    "cuda-healthy-timm": "timm",
}
"""A case is left out on a host that lacks its package."""


def _tensor_cores_rest(report: Report) -> bool:
    return all((gpu.flop_utilization or 0.0) < 0.1 for gpu in report.gpus if gpu.used_by_job)


def _advises_pinning(report: Report) -> bool:
    return any("pinned" in advice for each in report.findings[:1] for advice in each.advice)


ALSO: dict[str, tuple[str, Callable[[Report], bool]]] = {
    "cuda-healthy-accelerate": ("data phase", lambda r: (r.phases or {}).get("data", 0.0) < 0.2),
    "cuda-healthy-fp32": ("flop_utilization", _tensor_cores_rest),
    "cuda-pageable-copies": ("advice", _advises_pinning),
}
"""What must hold beyond the verdict, the line and the gain."""
