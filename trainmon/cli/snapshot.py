"""`trainmon snapshot`."""

import sys
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click

from trainmon.cli.options import (
    FORMATS,
    MATCHED,
    code_root_option,
    examples,
    format_option,
    native_option,
    output_option,
)
from trainmon.cli.place import Place, place_options
from trainmon.cli.times import duration
from trainmon.errors import UserError
from trainmon.probes.budget import LONGEST_DENSE
from trainmon.session.patience import AT_FIRST, until_it_can_judge

if TYPE_CHECKING:
    from trainmon.render.formats import Format
    from trainmon.schema.report import Report
    from trainmon.schema.round import TickOrRound

AT_MOST = LONGEST_DENSE


def _kinds(text: str) -> frozenset[str]:
    from trainmon.schema.report import Kind

    known, named = frozenset(get_args(Kind)), frozenset(map(str.strip, text.split(",")))
    if strangers := sorted(named - known - {"any"}):
        raise click.BadParameter(f"{strangers[0]!r} is not one of any, {', '.join(sorted(known))}.")
    return known if "any" in named else named


@click.command(
    epilog=examples(
        "snapshot 12345",
        "snapshot 12345 --duration 30s -o report.html",
        "snapshot 12345 --format json --fail-on any",
    )
)
@place_options
@click.option(
    "--duration",
    type=duration,
    help="How long to watch: 90s, 5m, 2h. Default: 10 s, or up to 2 min if that is too little.",
)
@format_option(*FORMATS)
@output_option
@click.option(
    "--fail-on",
    type=_kinds,
    metavar="any|KIND,...",
    help="Exit with 1 if there is such a finding, and with 2 if the job could not be judged.",
)
@code_root_option
@native_option
def snapshot(
    place: Place,
    duration: float | None,
    format: "Format | None",
    output: Path | None,
    fail_on: frozenset[str] | None,
    code_root: str | None,
    native: bool,
) -> None:
    """Watch a running job for a while, then write one report."""
    from trainmon.session.outages import cut_short

    report, last = take_snapshot(place, duration, format, output, code_root, native)
    if fail_on:
        sys.exit(gate_status(report, fail_on, last))
    if reason := cut_short(last):
        raise UserError(reason)


def gate_status(report: "Report", kinds: Collection[str], last: "TickOrRound | None") -> int:
    """`last` is the watch's final reading."""
    from trainmon.session.outages import not_seen

    if any(finding.kind in kinds for finding in report.findings):
        return MATCHED
    reason = not_seen(last, report.window.seconds)
    if report.verdict in ("unknown", "starting"):
        reason = reason or report.summary
    if report.phases is None:  # Counters alone can show a few kinds, but rule none out.
        reason = reason or report.stacks_problem
    if reason:
        raise UserError(f"--fail-on could not judge the job. {reason}")
    return 0


def take_snapshot(
    place: Place,
    duration: float | None,
    format: "Format | None",
    output: Path | None,
    code_root: str | None,
    native: bool = False,
) -> "tuple[Report, TickOrRound | None]":
    """Watches, and delivers the report. Returns that, and the last reading."""
    from trainmon.cli.output import deliver, say, terminal_for
    from trainmon.cli.progress import with_progress
    from trainmon.cli.signals import StopSignals
    from trainmon.render.formats import format_for, render
    from trainmon.render.gpu_wording import NATIVE_WARNING
    from trainmon.render.save import check_writable
    from trainmon.session.watch import Watch

    if output:
        check_writable(output)
    format = format or format_for(output)
    at_most = duration or AT_MOST
    dense = at_most <= LONGEST_DENSE
    source = place.open(at_most, native=native, native_at_the_end=native, dense=dense)
    signals = StopSignals(source.stop)
    say(f"Watching {source.name} for {duration or AT_FIRST:g} s; Ctrl-C reports early.")
    if native:
        say(f"{NATIVE_WARNING} It is taken at the end.")
    watch = Watch(code_root=code_root)

    def tell(why: str) -> None:
        say(f"\r{why} Watching on, for {AT_MOST / 60:g} min at most.")

    ticks = source if duration else until_it_can_judge(source, watch, tell=tell)
    last = None
    for last in with_progress(ticks, duration or AT_FIRST):
        watch.add(last)
    report = watch.report()
    deliver(render(report, format, terminal_for(output)), format, output, signals.came)
    return report, last
