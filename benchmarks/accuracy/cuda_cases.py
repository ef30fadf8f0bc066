"""The cases that need a real NVIDIA GPU. `make test-gpu` runs them."""

from functools import partial
from pathlib import Path

from benchmarks.accuracy.case import Case

JOBS = Path(__file__).resolve().parent / "jobs" / "cuda"
STORYTELLER = JOBS / "storyteller.py"

_case = partial(Case, device="cuda")

CUDA = [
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
    _case("cuda-cpu-by-mistake", JOBS / "misplaced.py", {"gpu_unused": ()}),
    _case("cuda-cpu-with-a-context", JOBS / "misplaced.py", {"gpu_unused": ()}, ("--warm-up",)),
    _case("cuda-link-saturated", JOBS / "volumes.py", {"batch_transfer": ('scans.to("cuda")',)}),
    _case(
        "cuda-pageable-copies",
        JOBS / "volumes.py",
        {"batch_transfer": ('scans.to("cuda")',)},
        ("--pageable",),
    ),
    _case("cuda-checkpoint", STORYTELLER, {"checkpoint": ("torch.save(",)}, ("--save-often",)),
    _case("cuda-memory-creep", STORYTELLER, {"memory_pressure": ()}, ("--keep-samples",)),
    _case(
        "cuda-another-job",
        STORYTELLER,
        {"gpu_degraded": ()},
        ("--read-loss",),
        neighbour=(JOBS / "gardener.py",),
    ),
    _case("cuda-healthy-harmless-sync", STORYTELLER, arguments=("--read-loss",)),
    _case("cuda-healthy-full-queue", JOBS / "gardener.py"),
    _case("cuda-healthy-overlapped", JOBS / "ranker.py", arguments=("--fixed",)),
]
