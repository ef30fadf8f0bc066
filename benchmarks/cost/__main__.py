"""`make bench`: prints the tables of docs/cost.md. Arguments choose among them."""

import sys

from benchmarks.cost import cpu, latency, slowdown, steadiness
from benchmarks.cost.jobs import Shape

USUAL = Shape("4 workers")
SHAPES = (
    USUAL,
    Shape("64 workers", ("--workers=64",)),
    Shape("8 ranks of 8 workers", ("--workers=8",), ranks=8),
    Shape("200 native threads, stacks 200 deep", ("--idle-threads=200", "--depth=200")),
)
FREE, FULL = USUAL._replace(name="Leaves a core free"), Shape("Fills every core", ("--threads=0",))
TABLES = {
    "cpu": (("Job", "trainmon", "py-spy", "TraceML", "Of py-spy's"), map(cpu.row, SHAPES)),
    "slowdown": (
        ("Job", "Watched by", "Fewer steps", "Less time on a core"),
        (row for shape in (FREE, FULL) for row in slowdown.rows(shape)),
    ),
    "latency": (("Wait", "Seconds"), latency.rows()),
    "steadiness": (
        ("Job", "Right verdicts", "Last line", "Rate error", "Samples/s", "CPU", "Other verdicts"),
        steadiness.rows(),
    ),
}

for header, rows in map(TABLES.__getitem__, sys.argv[1:] or TABLES):
    print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(row, flush=True)
