from datetime import datetime, time, timedelta, timezone

import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.recordings import saved
from trainmon.errors import UserError
from trainmon.recording.reader import Recording
from trainmon.render.formats import render
from trainmon.replay.files import load_report
from trainmon.replay.player import Player
from trainmon.schema.digest import Digest
from trainmon.schema.pace import Steps
from trainmon.schema.report import Point
from trainmon.schema.tick import Exit, Tick
from trainmon.session.verdict_log import VerdictLog
from trainmon.units import local_time

LOADING = {t.LOADING: 0.8, t.FORWARD: 0.05, t.BACKWARD: 0.15}


def run_with_stalls(seconds, *stalls):
    """It began at 08:00:00 UTC on 15 January 2027."""
    calm, slow = (t.job(each, seconds=seconds, samples=20) for each in (t.COMPUTING, LOADING))
    return [(slow if any(a < n <= b for a, b in stalls) else calm)[n] for n in range(seconds + 1)]


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    path = tmp_path_factory.mktemp("night") / "night.tmon"
    return saved(run_with_stalls(1200, (300, 360), (900, 930)), path)


def test_a_long_report_has_the_usual_verdict_and_each_stall(night):
    report = load_report(night)
    assert (report.verdict, report.findings, report.window.seconds) == ("healthy", [], 1200)
    assert "The costliest exception" in report.summary
    assert report.steps.per_second == pytest.approx(t.STEP_RATE)
    assert report.phases["data"] == pytest.approx(0.8 * 90 / 1200, abs=0.02)
    stalls = [span for span in report.timeline if span.cost]
    assert [span.start_seconds for span in stalls] == pytest.approx([310, 910], abs=10)
    assert {(span.verdict, span.location.line) for span in stalls} == {("loader_in_main", 7)}
    for format in ("text", "md", "html"):
        assert local_time(stalls[0].start, date=False) in render(report, format)


def test_a_stall_for_part_of_a_long_run_costs_that_part(tmp_path):
    report = load_report(saved(run_with_stalls(700, (350, 700)), tmp_path / "run.tmon"))
    (finding,) = report.findings
    assert finding.cost == pytest.approx(0.4, abs=0.04)
    assert finding.summary.startswith("For 6 min of 12 min: ")
    assert finding.speedup.high < 2


@pytest.mark.parametrize(
    ("start", "end"),
    [
        (timedelta(minutes=5), timedelta(minutes=6)),
        (timedelta(minutes=-15), timedelta(minutes=-14)),
        (time(8, 5, tzinfo=timezone.utc), datetime(2027, 1, 15, 8, 6, tzinfo=timezone.utc)),
    ],
)
def test_a_part_is_judged_from_its_own_ticks(night, start, end):
    report = load_report(night, start, end)
    assert (report.verdict, report.window.seconds) == ("loader_in_main", 60)
    assert (report.findings[0].cost, report.timeline[0].start_seconds) == (0.8, 300)


def test_a_part_outside_the_recording_is_refused(night):
    with pytest.raises(UserError, match="runs from 0s to 20m00s"):
        load_report(night, timedelta(hours=1))


def test_the_player_plays_pauses_seeks_and_finds_stalls(night):
    player = Player(Recording.open(night), None)

    def after(*moves, seconds=0):
        for move in moves:
            player.move(move)
        player.play(seconds)
        return player.playback().position

    assert after("faster", "faster", seconds=2) == 8
    assert after("pause", seconds=9) == 8
    assert after("far_forward", "back", "back") == 288
    first = after("next_stall")
    assert player.report().verdict == "loader_in_main"
    assert after("next_stall") == pytest.approx(first + 600, abs=5)
    after("next_stall")
    assert player.playback().notice == "no later stall"
    assert after("previous_stall") == first
    assert (after("end"), player.finished, after("start")) == (1200, True, 0)


def test_a_verdict_that_flaps_for_weeks_takes_bounded_room():
    log = VerdictLog()
    for n in range(20_000):
        point = Point(30.0 * n, None, None, None, None)
        verdict = ("healthy", "unknown")[n % 2]
        log.add(Digest(30.0 * n, verdict, "", [], Steps(2.0 + n % 2, "counter"), None, point))
    assert (len(log.stretches), log.omitted) == (200, 19_799)
    assert 300 <= len(log.points) <= 600
    assert log.points[-1].seconds > 0.99 * 600_000
    assert log.steps.per_second == pytest.approx(2.5, abs=0.01)


@pytest.mark.parametrize(
    ("seen", "expected"),
    [
        (Exit(0, "cgroup"), (0, None, False)),
        (Exit(3 << 8, None), (3, None, False)),
        (Exit(9, None), (None, "SIGKILL", False)),
        (Exit(9, "host"), (None, "SIGKILL", True)),
        (Exit(1 << 8, "cgroup"), (1, None, True)),
        (Exit(None, "host"), (None, None, None)),
        (None, (None, None, None)),
    ],
)
def test_the_ending_claims_only_what_was_seen(seen, expected):
    ticks = t.job(t.STARVED, workers=1)
    last = replace(Tick(11.0, 1.8e9, ticks[0].job, ended=True), exit=seen)
    ending = t.report_of([*ticks, last]).ending
    assert (ending.exit_status, ending.signal, ending.out_of_memory) == expected
    assert [(s.process, s.location.line) for s in ending.last_stacks] == [
        ("trainer", 12),
        ("worker", 7),
    ]
