"""Holds what trainmon reads inside a job against the job's own hooks and timers.

python -m benchmarks.inside [SECTION...]
python -m benchmarks.inside versions [--python PATH]...
"""

import argparse
from collections.abc import Callable, Iterable

from benchmarks.inside import model, pipeline, versions
from benchmarks.inside.timed import Row

SECTIONS: dict[str, Callable[[], Iterable[Row]]] = {
    "shares": model.shares,
    "stages": pipeline.stages,
    "opportunities": model.opportunities,
    "huge": model.huge_model,
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints a Markdown table.")
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)} and versions")
    parser.add_argument("--python", action="append", default=[], help="for versions")
    arguments = parser.parse_args()
    known = {**SECTIONS, "versions": lambda: versions.rows(arguments.python)}
    if unknown := set(arguments.sections) - set(known):
        parser.error(f"there is no section {min(unknown)}")
    print("| Measure | Result | Target |\n|---|---|---|")
    for section in arguments.sections or SECTIONS:
        for row in known[section]():
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
