import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.rounds import ALL_REDUCE, METRICS, rank, rounds, stepping


def collecting(ticks, looks_at):
    """Twenty polls a tick, of which those in `looks_at(time)` find the collector running."""
    for tick in ticks:
        times = tuple(tick.time - 1 + look / 20 for look in looks_at(tick.time))
        yield replace(tick, progress=replace(tick.progress, polls=20, collecting=times))


def test_automatic_collections_are_a_finding_without_a_line():
    report = t.report_of(collecting(t.job(t.COMPUTING), lambda _: range(7)))
    [finding] = report.findings
    assert (finding.kind, finding.location, finding.cost) == ("gc", None, pytest.approx(0.35))
    assert "gc.freeze()" in finding.actions[0].text
    assert finding.actions[0].speedup.low < 1 / 0.65 < finding.actions[0].speedup.high


def test_brief_collections_and_a_single_long_one_are_none():
    ticks = t.job(t.COMPUTING)
    middle = ticks[len(ticks) // 2].time
    for looks_at in (lambda _: [3], lambda time: range(20 * (0 <= time - middle < 3))):
        assert t.report_of(collecting(ticks, looks_at)).verdict == "healthy"


def test_they_can_be_why_a_rank_straggles():
    waits = rank(stepping((t.FORWARD, 0.15), (t.BACKWARD, 0.25), (ALL_REDUCE, 0.6)), running=0.4)
    innocent = rank(stepping((t.FORWARD, 0.15), (t.BACKWARD, 0.25), (METRICS, 0.6)))
    collects = list(collecting(innocent, lambda _: range(12)))
    first = t.report_of(rounds([waits, collects, waits])).findings[0]
    assert (first.kind, first.rank, first.location) == ("straggler", 1, None)
    assert "automatic garbage collections" in first.summary
    assert "gc.freeze()" in first.advice[0]
