from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from trainmon.probes.budget import ALERT, CALM, DEFAULT, LONGEST_DENSE, Allowance, Budget
from trainmon.probes.changes import Changes


@pytest.fixture
def clock():
    return SimpleNamespace(time=0.0)


@pytest.fixture
def budget(clock):
    return Budget(clock=lambda: clock.time)


@pytest.mark.parametrize("sample_cost", [0.0002, 0.001, 0.004, 0.05])
@pytest.mark.parametrize("lifetime", [0.2, 1e9], ids=["workers that respawn", "steady"])
def test_a_lane_keeps_to_its_part_whatever_a_sample_costs(budget, clock, sample_cost, lifetime):
    allowance, spent = Allowance(0.4, 0.001, budget), []
    while clock.time < 6000:
        rate, planned = allowance.plan()
        seconds = min(planned, lifetime)
        cpu_time = 0.02 + rate * seconds * sample_cost
        spent.append((clock.time, cpu_time))
        clock.time += seconds
        clock.time += allowance.settle(cpu_time, seconds, round(rate * seconds), 0.02)
    steady = [(start, cpu_time) for start, cpu_time in spent if start >= 15]
    share = sum(cpu_time for _, cpu_time in steady) / (clock.time - steady[0][0])
    assert 0.5 <= share / (0.4 * budget.for_samples) <= 1.02


@pytest.mark.parametrize("start_cost", [0.02, 0.035, 0.05])
def test_a_small_lane_keeps_sampling_where_py_spy_is_slow_to_start(budget, clock, start_cost):
    allowance, samples = Allowance(0.17, 0.0002, budget), 0
    while clock.time < 10:
        rate, seconds = allowance.plan()
        samples += rate * min(seconds, 10 - clock.time)
        cpu_time = start_cost + rate * seconds * 0.00015
        clock.time += seconds + allowance.settle(cpu_time, seconds, rate * seconds, start_cost)
    assert samples > 100


@pytest.mark.parametrize("cost", [0.0001, 0.001, 0.05])
def test_polling_keeps_to_its_part_whatever_a_reading_costs(budget, clock, cost):
    clock.time = 600
    assert cost / budget.polling_rest(cost) < DEFAULT / 7
    assert budget.polling_rest(cost, steady=True) >= budget.polling_rest(cost)


def test_a_job_that_never_stops_changing_stays_within_the_budget(budget, clock):
    totals = []
    for clock.time in range(15, 86400):
        budget.alert()
        totals.append(budget.total)
    assert max(totals) == ALERT.factor * DEFAULT
    assert sum(totals) / len(totals) <= 1.002 * DEFAULT


def test_what_our_own_process_uses_comes_off_the_samples(budget, clock):
    for clock.time in range(20, 300, 2):
        budget.book_sampling(0.004)
        budget.book((0.004 + 0.002) * clock.time, tick_cost=0.002)
    assert budget.for_samples == pytest.approx(CALM.factor * DEFAULT - 0.004)


def test_runs_are_long_only_once_a_job_has_settled_and_without_a_screen(budget, clock):
    on_a_screen = Budget(screen=True, clock=lambda: clock.time)
    clock.time = 600
    assert (budget.shortest_chunk, on_a_screen.shortest_chunk) == (18, 8)
    assert budget.alert()
    lengths = []
    for clock.time in (601, 607, 615):
        lengths.append(budget.shortest_chunk)
    assert lengths == [2, 8, 18]


def test_a_change_is_noticed_and_a_steady_job_is_not():
    ticks = t.job(t.COMPUTING, seconds=30, samples=1)
    stuck = [replace(tick, processes=ticks[20].processes) for tick in ticks[21:]]
    changes = Changes()
    noticed = [tick.time for tick in (*ticks[:21], *stuck) if changes.seen_in([tick])]
    assert noticed[0] == 21


def test_a_run_that_ends_early_leaves_no_gap_for_a_pause_to_hide_in(budget, clock):
    clock.time = 13
    allowance = Allowance(0.7, 0.0008, budget)
    rate, _ = allowance.plan()
    assert allowance.settle(0.02 + 0.0008 * rate / 2, 0.5, rate // 2, 0.02) == 0
    assert allowance.plan()[0] < rate


def test_a_dense_watch_keeps_its_rate_and_settles_in_the_end(budget, clock):
    dense = Budget(clock=lambda: clock.time, dense=True)
    clock.time = 10
    at_first = dense.for_samples
    clock.time = LONGEST_DENSE - 1
    assert dense.for_samples == at_first > 4 * budget.for_samples
    clock.time = LONGEST_DENSE
    assert dense.stage is CALM


def test_samples_that_cost_more_than_guessed_leave_no_gap(clock):
    allowance = Allowance(0.5, 0.001, Budget(clock=lambda: clock.time, dense=True))
    while clock.time < LONGEST_DENSE - 10:
        rate, seconds = allowance.plan()
        clock.time += seconds
        assert allowance.settle(0.02 + 0.004 * rate * seconds, seconds, rate * seconds, 0.02) == 0


def test_a_first_look_starts_py_spy_seldom_unless_a_screen_waits(budget, clock):
    def lengths(budget):
        clock.time = 0
        while clock.time < 10:
            yield budget.shortest_chunk
            clock.time += budget.shortest_chunk + 0.05

    on_a_screen = Budget(screen=True, clock=lambda: clock.time)
    assert list(lengths(budget)) == [1, 2, 4, 4]
    assert max(lengths(on_a_screen)) == 2
