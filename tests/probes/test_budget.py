import pytest

from trainmon.probes.budget import STAGES, Allowance, Share, polling_rest


@pytest.mark.parametrize("sample_cost", [0.0002, 0.001, 0.004, 0.05])
@pytest.mark.parametrize("lifetime", [0.2, 1e9], ids=["workers that respawn", "steady"])
def test_a_lane_keeps_to_its_part_whatever_a_sample_costs(sample_cost, lifetime):
    allowance, age, spent = Allowance(0.4, 0.001), 0.0, []
    while age < 600:
        rate, planned = allowance.plan(age)
        seconds = min(planned, lifetime)
        cpu_time = 0.02 + rate * seconds * sample_cost
        spent.append((age, cpu_time))
        age += seconds
        age += allowance.settle(age, cpu_time, seconds, round(rate * seconds), 0.02)
    steady = [(start, cpu_time) for start, cpu_time in spent if start >= 15]
    share = sum(cpu_time for _, cpu_time in steady) / (age - steady[0][0])
    assert 0.5 <= share / (0.4 * STAGES[-1].cores) <= 1.02


@pytest.mark.parametrize("start_cost", [0.02, 0.035, 0.05])
def test_a_small_lane_keeps_sampling_where_py_spy_is_slow_to_start(start_cost):
    allowance, age, samples = Allowance(0.14, 0.0002), 0.0, 0
    while age < 10:
        rate, seconds = allowance.plan(age)
        samples += rate * min(seconds, 10 - age)
        cpu_time = start_cost + rate * seconds * 0.00015
        age += seconds + allowance.settle(age, cpu_time, seconds, rate * seconds, start_cost)
    assert samples > 400


@pytest.mark.parametrize("cost", [0.0001, 0.001, 0.05])
def test_polling_keeps_below_a_hundredth_of_a_core_whatever_a_reading_costs(cost):
    assert cost / polling_rest(600, cost, Share()) < 0.01
