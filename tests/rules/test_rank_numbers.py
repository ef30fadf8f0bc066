"""Every part of a report takes a process's rank from the same place."""

import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from trainmon.schema.tick import Rank


@pytest.mark.parametrize(
    ("found", "told", "expected"),
    [(None, None, None), (None, 0, 0), (Rank(3), None, 3), (Rank(0), 5, 0)],
)
def test_the_rank_that_was_found_wins_over_a_variable(found, told, expected):
    ticks = [
        replace(tick, rank=found, processes=tuple(replace(p, rank=told) for p in tick.processes))
        for tick in t.job(t.STARVED, workers=1)
    ]
    report = t.report_of(ticks)
    assert [each.rank for each in report.processes] == [expected, expected]
    assert report.findings[0].rank == expected
