import time
from statistics import fmean

import pytest

from trainmon.probes.gpu.samples import SampleBuffer

START = 1000.0


def watched(load_at, period, origin, buffers=lambda load: True, seconds=12):
    """The readings of a card whose clock shows `origin` as we begin."""
    buffer, readings = SampleBuffer(), []
    for second in range(seconds + 1):
        ends = (n * period for n in range(-60, int(second / period + 1e-6) + 1))
        held = [(int(1e6 * (origin + end)), load_at(end - period / 2)) for end in ends]
        fresh = [each for each in held if each[0] > buffer.since and buffers(each[1])]
        now = START + second + 0.05
        taken = buffer.readings(fresh, now, lambda now=now: [(now, load_at(now - START - 0.1))])
        readings += taken if second else []
    return readings


def half(time):
    return float(time % 4 < 2)


@pytest.mark.parametrize("period", [1 / 6, 0.2, 1.0])
@pytest.mark.parametrize("buffers", [lambda _: True, bool], ids=["always", "dry when idle"])
def test_samples_since_boot_give_the_load_on_our_clock(period, buffers):
    readings = watched(half, period, 5e6, buffers, seconds=24)
    assert fmean(load for _, load in readings) == pytest.approx(0.5, abs=0.06)
    assert all(START < end < START + 24.1 for end, _ in readings)
    assert len(readings) == pytest.approx(24 / period, abs=3)


def test_samples_go_on_after_the_time_of_day_is_set_back(monkeypatch):
    buffer, held, loads = SampleBuffer(), [], []
    for second in range(10):
        today = 1.8e9 + second - 3600 * (second >= 5)
        monkeypatch.setattr(time, "time", lambda today=today: today)
        held += [(int(1e6 * (today - back / 5)), 1.0) for back in range(5)]
        fresh = [each for each in held if each[0] > buffer.since]
        readings = buffer.readings(fresh, START + second, lambda: [(0.0, 1.0)])
        loads += [load for _, load in readings if second]
    assert (set(loads), len(loads)) == ({1.0}, pytest.approx(45, abs=1))


def test_a_buffer_that_stops_under_load_is_not_idleness():
    assert {load for _, load in watched(lambda _: 0.9, 0.2, 5e6, lambda _: False)} == {0.9}


def test_a_sample_that_is_skipped_under_load_is_not_idleness():
    readings = watched(lambda time: 0.99 if time % 2 < 0.2 else 1.0, 0.2, 5e6, lambda n: n == 1)
    assert {load for _, load in readings} == {1.0}


def test_old_samples_are_not_taken_for_the_present():
    buffer = SampleBuffer()
    assert buffer.readings([(10**9, 1.0)], START, lambda: [(START, 0.0)]) == [(START, 0.0)]
