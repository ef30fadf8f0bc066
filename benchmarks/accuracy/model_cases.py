"""Jobs that spend their time in the model, but more of it than they need to."""

from functools import partial
from pathlib import Path

from benchmarks.accuracy.case import Case

JOBS = Path(__file__).resolve().parent / "jobs"
_case = partial(Case, num_workers=0, epoch_steps=200)

MODELS = [
    _case("padding-fixed-length", JOBS / "support_tickets.py", {"padding": ()}, batch_size=16),
    _case("padding-long-tail", JOBS / "proteins.py", {"padding": ()}, batch_size=16),
    _case(
        "slow_optimizer-wide",
        JOBS / "gene_expression.py",
        {"slow_optimizer": ("adam.step(",)},
        batch_size=8,
        epoch_steps=100,
    ),
    _case(
        "slow_optimizer-table",
        JOBS / "knowledge_graph.py",
        {"slow_optimizer": ("adamw.step(",)},
        batch_size=64,
    ),
]
