"""Runs the jobs, and prints what trainmon said of each as a Markdown table."""

import argparse
import sys
from itertools import groupby
from pathlib import Path

from benchmarks.accuracy.packages.storage import report_of
from benchmarks.accuracy.running import JobFailed
from benchmarks.frameworks.capture import capture, imported
from benchmarks.frameworks.cases import CASES, Case
from benchmarks.frameworks.storage import Capture, load, save

_COLUMNS = (
    "Job",
    "Verdict",
    "Line",
    "Steps/s (true)",
    "Epochs",
    "Updates",
    "First action",
    "Promised",
    "Fresh",
    "Resumed",
)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.frameworks", description=__doc__)
    parser.add_argument("names", nargs="*", help="the jobs to run (default: all)")
    parser.add_argument("--replay", action="store_true", help="run nothing, and read the captures")
    parser.add_argument("--save", action="store_true", help="replace the captures")
    parser.add_argument("--no-follow", action="store_true", help="do not try the advice")
    args = parser.parse_args()
    if unknown := set(args.names) - {case.name for case in CASES}:
        parser.error(f"no such job: {', '.join(sorted(unknown))}")
    chosen = [case for case in CASES if case.name in args.names or not args.names]
    _print_row(*_COLUMNS)
    _print_row(*["---"] * len(_COLUMNS))
    if args.replay:
        for case in chosen:
            _print_case(case, load(case))
        return 0
    status = 0
    for script, cases in groupby(chosen, key=lambda case: case.path):
        with imported(script) as job:
            for case in cases:
                try:
                    taken = capture(job, case, follows=not args.no_follow)
                except JobFailed as error:
                    print(f"{case.name}: {error}", file=sys.stderr)
                    status = 1
                    continue
                if args.save:
                    save(case, taken)
                _print_case(case, taken)
    return status


def _print_case(case: Case, taken: Capture) -> None:
    report = report_of(taken.ticks)
    finding = case.finding(report)
    action = next(iter(finding.actions), None) if finding else None
    line, promised = finding and finding.location, action and action.speedup
    settings = (action and action.settings) or {}
    _print_row(
        case.name,
        report.verdict + ("" if report.verdict == case.kind else f" (not {case.kind})"),
        line and f"{Path(line.file).name}:{line.line}",
        report.steps and f"{report.steps.per_second:.1f} ({taken.steps_per_second:.1f})",
        report.run and report.run.epochs,
        report.run and report.run.updates,
        ", ".join(f"`{name}={value}`" for name, value in settings.items())
        or (action and action.text),
        promised and f"{promised.low:.2f} to {promised.high:.2f}",
        taken.gain,
        taken.resumed_gain,
    )


def _print_row(*cells: object) -> None:
    print("|", " | ".join("-" if each is None else str(each) for each in cells), "|", flush=True)


if __name__ == "__main__":
    sys.exit(main())
