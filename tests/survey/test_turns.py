"""Whose turn it is, over simulated hours."""

from itertools import pairwise

import pytest

from trainmon.survey.turns import Turn, Turns

BUDGET, LOOK_CORES = 0.02, 0.2


def simulate(jobs, hours=1.0, length=10, overhead=0.005, each_second=None, hanging=()):
    """The times at which each job's looks ended, and the CPU time so far at each second."""
    turns, looking, ends, used = Turns(BUDGET, 0, 0), {}, {}, [0.0]
    for time in range(1, round(3600 * hours)):
        used.append(used[-1] + overhead + LOOK_CORES * len(looking))
        turns.book(time, used[-1], list(looking))
        for job in [job for job, began in looking.items() if time - began >= length]:
            del looking[job]
            job.end_look(time, left_a_read=job in hanging)
            ends.setdefault(job, []).append(time)
        if each_second:
            each_second(time)
        while job := turns.next([each for each in jobs if each not in looking], list(looking)):
            looking[job] = time
    return ends, used


def at_the_start(count):
    return [Turn(since=0, is_of_the_first_round=True) for _ in range(count)]


def test_sixteen_jobs_have_a_verdict_in_three_minutes_even_if_each_look_takes_its_longest():
    ends, _ = simulate(jobs := at_the_start(16), hours=0.1, length=21)
    assert max(ends[job][0] for job in jobs) < 180


@pytest.mark.parametrize("count", [1, 16])
def test_later_looks_go_round_evenly_and_keep_to_the_budget(count):
    ends, used = simulate(at_the_start(count), hours=3)
    looks = list(map(len, ends.values()))
    assert max(looks) - min(looks) <= 1 < min(looks)
    assert (used[-1] - used[600]) / (len(used) - 600) == pytest.approx(BUDGET, rel=0.05)


def test_a_sweep_of_short_jobs_neither_breaks_the_budget_nor_starves_a_long_job():
    jobs = at_the_start(1)

    def sweep(time):
        if time % 20 == 0:
            jobs[1:] = [Turn(since=time)]

    ends, used = simulate(jobs, hours=4, each_second=sweep)
    assert used[-1] / len(used) < 1.1 * BUDGET
    assert len(ends[jobs[0]]) >= 4


def test_a_new_job_is_looked_at_at_once_and_a_changed_one_before_its_turn():
    jobs = at_the_start(16)

    def events(time):
        if time == 100:
            jobs.append(Turn(since=time))
        jobs[15].has_changed = time > 200 and jobs[15].since < 200

    ends, _ = simulate(jobs, each_second=events)
    assert ends[jobs[16]][0] == 110
    assert ends[jobs[15]][1] < min(ends[job][1] for job in jobs[:15])


def test_looks_go_on_when_the_screen_alone_takes_the_whole_budget():
    ends, _ = simulate(jobs := at_the_start(1), overhead=2 * BUDGET)
    assert len(ends[jobs[0]]) > 10


def test_a_job_whose_reads_hang_is_looked_at_ever_more_rarely():
    jobs = at_the_start(1)
    ends, _ = simulate(jobs, hours=12, hanging=jobs)
    rests = [later - earlier for earlier, later in pairwise(ends[jobs[0]])]
    assert len(rests) < 12
    assert rests[-1] > 1.9 * rests[-2]
