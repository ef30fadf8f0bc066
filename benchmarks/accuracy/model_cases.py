"""Jobs that spend their time in the model, but more of it than they need to."""

from pathlib import Path

from benchmarks.accuracy.case import Case

JOBS = Path(__file__).resolve().parent / "jobs"

MODELS = [
    Case("padding-fixed-length", JOBS / "support_tickets.py", {"padding": ()}, batch_size=16),
    Case("padding-long-tail", JOBS / "proteins.py", {"padding": ()}),
    Case("slow_optimizer-wide", JOBS / "gene_expression.py", {"slow_optimizer": ("adam.step(",)}),
    Case("slow_optimizer-table", JOBS / "knowledge_graph.py", {"slow_optimizer": ("adamw.step(",)}),
]
