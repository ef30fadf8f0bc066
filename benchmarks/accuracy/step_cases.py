"""Jobs whose time goes to something in the step that is neither the loader nor the model."""

from pathlib import Path

from benchmarks.accuracy.case import Case

JOBS = Path(__file__).resolve().parent / "jobs"

STEPS = [
    Case("costly_code-singular-values", JOBS / "spectral_norms.py", {"costly_code": ("svdvals(",)}),
    Case("slowing_down-running-metric", JOBS / "click_stream.py", {"slowing_down": ("argsort(",)}),
    Case("slowing_down-kept-graph", JOBS / "sensor_memory.py", {"slowing_down": ("backward(",)}),
    Case("slow_rollout-simulator", JOBS / "warehouse.py", {"slow_rollout": ("linalg.norm(",)}),
    Case(
        "slow_rollout-generation",
        JOBS / "self_play_text.py",
        {"slow_rollout": ("def continuation(",)},
    ),
    Case(
        "epoch_start-shuffle-buffer",
        JOBS / "log_stream.py",
        {"epoch_start": ("def __iter__(",)},
        batch_size=32,
        num_workers=1,
        epoch_steps=75,
    ),
    Case(
        "epoch_start-sampler",
        JOBS / "hard_negatives.py",
        {"epoch_start": ("argsort(",)},
        batch_size=32,
        num_workers=0,
        epoch_steps=100,
    ),
    Case("blocked-spent-iterator", JOBS / "two_domains.py", {"blocked": ("def repeated(",)}),
]
