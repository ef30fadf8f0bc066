import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.rounds import ALL_REDUCE, BARRIER, METRICS, rank, rounds, standing, stepping
from trainmon.schema.tick import Exit

EVEN = rank(stepping((t.FORWARD, 0.35), (t.BACKWARD, 0.6), (ALL_REDUCE, 0.05)))
WAITS = rank(stepping((t.FORWARD, 0.15), (t.BACKWARD, 0.25), (ALL_REDUCE, 0.6)), running=0.4)
SCORES = rank(stepping((t.FORWARD, 0.15), (t.BACKWARD, 0.25), (METRICS, 0.6)))


def test_ranks_that_keep_pace_are_healthy():
    report = t.report_of(rounds([EVEN] * 4))
    assert (report.verdict, report.world_size) == ("healthy", 4)
    assert [row.odd for row in report.ranks] == [False] * 4


@pytest.mark.parametrize(("ranks", "odd"), [(2, 0), (8, 5), (64, 41)])
def test_the_rank_that_does_not_wait_is_named_with_its_line(ranks, odd):
    report = t.report_of(rounds([SCORES if each == odd else WAITS for each in range(ranks)]))
    first = report.findings[0]
    assert (first.kind, first.rank, str(first.location)) == ("straggler", odd, "metrics.py:31")
    assert first.cost == pytest.approx(0.6, abs=0.03)
    assert first.speedup.low < 2.5 < first.speedup.high
    assert [row.rank for row in report.ranks if row.odd] == [report.rank] == [odd]


def test_ranks_that_all_wait_alike_are_bound_by_the_exchange():
    report = t.report_of(rounds([WAITS] * 4))
    assert (report.verdict, report.findings[0].rank) == ("comm_bound", None)


def test_waiting_is_not_blamed_on_the_exchange_while_ranks_are_out_of_sight():
    report = t.report_of(rounds([WAITS] * 2, world=4))
    assert (report.verdict, report.findings) == ("unknown", [])
    assert "ranks 2-3" in report.summary


def test_full_cards_at_low_power_are_neither_healthy_nor_surely_bound_by_the_exchange():
    def on_its_card(number):
        card = t.gpu(1.0, power=115.0, power_limit=300.0, index=number)
        return rank(stepping((t.BACKWARD, 0.1), (t.SYNC, 0.9)), gpus=(card,))

    report = t.report_of(rounds([on_its_card(0), on_its_card(1)]))
    assert (report.verdict, "NCCL may spin" in report.summary) == ("unknown", True)


def test_a_desync_lists_the_minority_first():
    report = t.report_of(rounds([*[standing(t.BACKWARD)] * 7, standing(BARRIER)]))
    assert (report.verdict, report.findings[0].ranks) == ("rank_desync", [7])
    assert report.summary.endswith(
        "rank 7 in barrier at run.py:15; ranks 0-6 in backward at run.py:12."
    )


@pytest.mark.parametrize(("watched_steps", "odd"), [(4, [1]), (0, [])])
def test_of_two_ranks_in_collectives_the_odd_one_is_on_a_line_not_seen_before(watched_steps, odd):
    def stuck_in(stack):
        ticks = rank(
            lambda time: t.training(time) if time < watched_steps else stack,
            seconds=16,
            steps_at=lambda time: t.STEP_RATE * min(time, watched_steps),
            waits=[("lock", None)] * 5,
        )
        idle = ticks[watched_steps].processes
        return ticks[:watched_steps] + [replace(x, processes=idle) for x in ticks[watched_steps:]]

    buffers = t.in_loop(11, t.CALL, "torch/nn/parallel/distributed.py:1:_sync_buffers")
    (finding,) = t.report_of(rounds([stuck_in(buffers), stuck_in(BARRIER)])).findings
    assert (finding.kind, finding.ranks) == ("rank_desync", odd)
    assert str(finding.location) == "run.py:15"
    assert ("Nothing shows which of them went wrong." in finding.evidence) == (not odd)


C10D = "torch/distributed/distributed_c10d.py:1:all_reduce"
ENGINE = "/env/site-packages/deepspeed/runtime/engine.py"


@pytest.mark.parametrize(
    ("beside_a_barrier", "odd"),
    [
        (t.in_loop(12, f"{ENGINE}:1:backward", f"{ENGINE}:2:allreduce_gradients", C10D), [1]),
        (t.in_loop(13, f"{ENGINE}:3:step", C10D), [1]),
        (t.in_loop(14, "/work/run.py:70:validate", t.CALL, C10D), [0]),
        (t.in_loop(14, "torch/distributed/checkpoint/saver.py:1:save", C10D), [0]),
        (t.in_loop(11, t.CALL, "/work/net.py:5:forward", C10D), []),
    ],
    ids=["backward", "optimizer", "validation", "checkpoint", "only deeper"],
)
def test_between_equal_numbers_the_odd_side_is_told_by_what_it_does(beside_a_barrier, odd):
    (finding,) = t.report_of(rounds([standing(beside_a_barrier), standing(BARRIER)])).findings
    assert (finding.kind, finding.ranks) == ("rank_desync", odd)


def test_all_in_one_collective_is_a_hang_only_if_all_are_seen():
    stuck = [standing(ALL_REDUCE)] * 2
    assert t.report_of(rounds(stuck)).verdict == "comm_hang"
    assert t.report_of(rounds(stuck, world=4)).verdict == "unknown"


def test_polling_for_peers_is_no_work():
    options = {"steps_at": lambda _: 7, "running": 0.06, "waits": [("sleep", None)] * 5}
    assert t.report_of(rounds([rank(lambda _: BARRIER, **options)] * 2)).verdict == "comm_hang"


def test_a_rank_that_died_is_named():
    *lived, last = EVEN[:4]
    killed = [*lived, replace(last, ended=True, processes=(), exit=Exit(9, None))]
    report = t.report_of(rounds([standing(ALL_REDUCE, 20), killed, standing(ALL_REDUCE, 20)]))
    assert (report.verdict, report.findings[0].rank) == ("rank_desync", 1)
    assert "rank 1 is gone" in report.summary
    assert "SIGKILL" in report.findings[0].evidence[0]


def test_waiting_for_a_rank_that_works_is_no_hang():
    working = rank(lambda _: t.SAVING, steps_at=lambda _: 7)
    report = t.report_of(rounds([working, standing(BARRIER), standing(BARRIER)]))
    assert report.findings == []
    assert "for rank 0, which may yet finish" in report.summary


def test_a_silent_node_is_shown_and_blamed_for_nothing():
    job = rounds([EVEN] * 4, a_node=2)
    for time, each in enumerate(job[6:], 6):
        heard, silent = each.nodes
        job[time] = replace(each, nodes=(heard, replace(silent, ticks=(), state="silent")))
    report = t.report_of(job)
    assert [row.state for row in report.ranks] == ["running", "running", "silent", "silent"]
    assert report.findings == []
