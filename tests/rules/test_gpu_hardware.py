from itertools import combinations

import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.ticks import gpu, job, kinds, report_of
from trainmon.probes.gpu.meanings import clock_reasons, error_of
from trainmon.render.text import render_text
from trainmon.schema.gpu import GpuLink, GpuProcess, Pcie
from trainmon.schema.model import Settings
from trainmon.schema.model_reading import ModelReading

WAITING = {t.SYNC: 0.9, t.BACKWARD: 0.1}
COPYING = {t.COPY: 0.9, t.BACKWARD: 0.1}
SCATTER = t.in_loop(11, t.CALL, "torch/nn/parallel/scatter_gather.py:1:scatter")
EXCHANGING = {SCATTER: 0.9, t.BACKWARD: 0.1}


def on(card, shares=WAITING, **options):
    return report_of(job(shares, gpus=(card,), **options))


@pytest.mark.parametrize(
    ("load", "reasons", "clock", "expected"),
    [
        (1.0, 0x20, 900, ["gpu_degraded"]),
        (1.0, 0x88, 500, ["gpu_degraded"]),
        (1.0, 0x20, 1750, []),
        (1.0, 0x4, 1200, []),
        (1.0, None, 900, []),
    ],
)
def test_only_a_slowdown_that_costs_is_a_finding(load, reasons, clock, expected):
    card = gpu(load, clock=clock, clock_max=2000, clock_reasons=clock_reasons(reasons))
    assert kinds(on(card)) == expected


@pytest.mark.parametrize(
    ("reasons", "power", "cost"), [(0x24, 690.0, 0), (0x20, 680.0, 0), (0x20, 560.0, 0.2)]
)
def test_heat_costs_only_what_the_power_limit_would_allow(reasons, power, cost):
    clocks = {"clock": 1300, "clock_max": 1980, "clock_reasons": clock_reasons(reasons)}
    report = on(gpu(1.0, power=power, power_limit=700.0, **clocks))
    assert sum(each.cost for each in report.findings) == pytest.approx(cost, abs=0.01)


def test_heat_is_measured_against_the_clock_that_the_card_held_under_load():
    def card(clock, *reasons):
        return gpu(1.0, clock=clock, clock_max=1980, clock_reasons=reasons)

    ticks = job(WAITING, gpus=(card(1350, "thermal"),))
    ticks[:3] = [replace(tick, gpus=(card(1400, "power_cap"),)) for tick in ticks[:3]]
    assert report_of(ticks).verdict == "healthy"


def test_a_card_that_the_cache_fills_is_no_finding():
    full = gpu(1.0, memory_used=79 << 30, memory_total=80 << 30, memory_reserved=480 << 20)
    assert on(full).verdict == "healthy"


@pytest.mark.parametrize(("sm_activity", "cost"), [(None, 0.3), (0.12, 0.88), (0.6, 0.3)])
def test_pageable_copies_keep_their_advice_where_copies_count_as_load(sm_activity, cost):
    card = gpu(1.0, pcie=Pcie(4, 16, 4, 16, 7.5e9, 0.0), sm_activity=sm_activity)
    (finding,) = on(card, COPYING).findings
    assert (finding.kind, finding.cost) == ("batch_transfer", pytest.approx(cost, abs=0.01))
    assert "pinned" in finding.advice[0]


def test_flop_utilization_is_tensor_activity_at_the_clocks_share_of_its_top():
    report = on(gpu(1.0, tensor_activity=0.6, clock=1485, clock_max=1980))
    assert report.gpus[0].flop_utilization == 0.45
    assert "FLOP utilization 45%" in render_text(report)
    assert on(gpu(1.0, clock=1485, clock_max=1980)).gpus[0].flop_utilization is None


def test_idle_tensor_cores_support_the_opportunities_on_precision():
    card = replace(gpu(1.0, tensor_activity=0.02, clock=1980, clock_max=1980), name="NVIDIA H100")
    settings = Settings(precision="float32", tf32=False)
    report = on(card, model=ModelReading(name="Net", device="cuda", settings=settings))
    assert [each.kind for each in report.opportunities] == ["mixed_precision", "tf32"]
    for each in report.opportunities:
        assert "busy 100% of the time, but its tensor cores 2%" in each.evidence[-1]


def test_a_slowdown_flagged_once_is_a_clock_change():
    ticks = job(WAITING, gpus=(gpu(1.0, clock=2000, clock_max=2000, clock_reasons=()),))
    flagged = gpu(1.0, clock=200, clock_max=2000, clock_reasons=("hardware_slowdown",))
    ticks[4] = replace(ticks[4], gpus=(flagged,))
    assert report_of(ticks).verdict == "healthy"


def test_a_hot_gpu_that_waits_for_data_is_not_the_cause():
    hot = gpu(0.4, clock=500, clock_max=2000, clock_reasons=("thermal",))
    assert kinds(on(hot, t.STARVED, workers=1)) == ["slow_workers", "gpu_starved"]


@pytest.mark.parametrize(
    ("load", "pcie", "expected"),
    [
        (0.5, Pcie(1, 16, 4, 16, 1.6e9, 0.0), ["gpu_degraded", "batch_transfer", "gpu_starved"]),
        # Without traffic to go by, a tenth of the idle time is left to the copy's sync.
        (
            0.5,
            Pcie(1, 16, 4, 16, None, None),
            ["gpu_degraded", "batch_transfer", "sync_point", "gpu_starved"],
        ),
        (0.5, Pcie(4, 16, 4, 16, 12e9, 0.0), ["batch_transfer", "gpu_starved"]),
        # Where the load counts copies too, the traffic still shows them.
        (1.0, Pcie(4, 16, 4, 16, 12e9, 0.0), ["batch_transfer"]),
        (1.0, Pcie(4, 4, 4, 16, 1e8, 0.0), []),
    ],
)
def test_a_link_matters_as_far_as_copies_use_it(load, pcie, expected):
    assert kinds(on(gpu(load, pcie=pcie), COPYING)) == expected


def test_copies_that_overlap_kernels_are_free():
    assert on(gpu(1.0, pcie=Pcie(4, 16, 4, 16, 12e9, 0.0))).verdict == "healthy"


def test_an_idle_link_is_not_slow():
    idle = gpu(0.05, pcie=Pcie(1, 16, 4, 16, 0.0, 0.0), clock=200, clock_reasons=("idle",))
    assert "gpu_degraded" not in kinds(on(idle, {t.OTHER: 0.9, t.BACKWARD: 0.1}))


def shared(load, ours, theirs, **fields):
    processes = (GpuProcess(t.TRAINER, 1, True, ours), GpuProcess(555, 1, True, theirs))
    return replace(gpu(load, **fields), processes=processes)


def test_another_job_is_named_and_a_free_card_offered():
    report = report_of(job(WAITING, gpus=(shared(1.0, 0.5, 0.5), gpu(0, pid=None, index=1))))
    (finding,) = report.findings
    assert (finding.kind, finding.cost, report.gpus[0].job_load) == ("gpu_degraded", 0.5, 0.5)
    assert "PID 555" in finding.evidence[0]
    assert "CUDA_VISIBLE_DEVICES=GPU-1" in finding.advice[0]


def test_a_neighbours_part_is_known_only_roughly():
    assert on(shared(1.0, 0.8, 0.2)).verdict == "unknown"


def raising(code, before, after):
    ticks = job(WAITING, gpus=(before,))
    failed = replace(after, errors=(error_of(code),))
    return ticks[:6] + [replace(tick, gpus=(failed,)) for tick in ticks[6:]]


@pytest.mark.parametrize("before", [shared(1.0, 1.0, 0.0), gpu(1.0)], ids=["seen", "too brief"])
def test_a_neighbours_error_is_not_the_jobs_once_it_has_gone(before):
    reports = t.live_reports(raising(31, before, gpu(1.0)), window=4)
    assert [kind for report in reports for kind in kinds(report)] == []


def test_a_programs_error_that_ends_the_jobs_kernels_is_its_own():
    findings = report_of(raising(31, gpu(1.0), gpu(0.0))).findings
    (finding,) = (each for each in findings if each.kind == "gpu_degraded")
    assert "in the job's log" in finding.advice[0]


@pytest.mark.parametrize(("code", "verdict"), [(48, "gpu_degraded"), (31, "healthy")])
def test_a_neighbours_own_error_is_not_the_cards(code, verdict):
    assert on(shared(1.0, 1.0, 0.0, errors=(error_of(code),))).verdict == verdict


def test_errors_on_other_peoples_cards_are_not_the_jobs():
    broken = gpu(None, pid=555, index=1, errors=(error_of(79),), trouble="lost")
    assert report_of(job(WAITING, gpus=(gpu(1.0), broken))).verdict == "healthy"


def test_a_card_that_stops_answering_is_not_called_healthy():
    ticks = job(WAITING, gpus=(gpu(1.0),))
    ticks[5:] = [replace(tick, gpus=(gpu(None, trouble="hung"),)) for tick in ticks[5:]]
    report = report_of(ticks)
    assert (report.verdict, report.gpus[0].load) == ("unknown", None)


def test_a_neighbours_growth_is_not_the_jobs_leak():
    ticks = [
        replace(
            tick, gpus=(shared(1.0, 1.0, 0.0, memory_used=(n + 9) << 30, memory_total=40 << 30),)
        )
        for n, tick in enumerate(job(WAITING))
    ]
    assert report_of(ticks).verdict == "healthy"


def two_sockets(used, power, busy=(), shares=EXCHANGING):
    cards = tuple(
        gpu(1.0, index=n, power=power, power_limit=300.0)
        if n in used
        else gpu(0.0, pid=555 if n in busy else None, index=n)
        for n in range(8)
    )
    links = tuple(
        GpuLink(
            (f"GPU-{a}", f"GPU-{b}"), *(("bridge", True) if a // 4 == b // 4 else ("system", False))
        )
        for a, b in combinations(range(8), 2)
    )
    return report_of(job(shares, gpus=cards, gpu_links=links))


@pytest.mark.parametrize(
    ("used", "busy", "advised"),
    [
        (range(6), (), "=0,1,2,3"),
        ((3, 4, 5), (), "=4,5,6"),
        ((3, 4, 5), (6, 7, 0, 1), "=4,5"),
        ((3, 4), (0, 1, 2, 5, 6, 7), None),
        ((0, 1), (), None),
    ],
)
def test_better_gpus_are_chosen_among_the_free_ones(used, busy, advised):
    finding = two_sockets(used, 70.0, busy).findings[0]
    first = finding.advice[0]
    assert finding.kind == "comm_bound"
    assert first.endswith(advised) if advised else "CUDA_VISIBLE_DEVICES" not in first
    assert "confidence is low" in finding.evidence[-1]


@pytest.mark.parametrize(("used", "power"), [((3, 4), 260.0), ((0, 1), 130.0)])
def test_an_exchange_beside_working_gpus_only_waits(used, power):
    assert two_sockets(used, power).verdict == "healthy"


def test_links_and_imbalance_are_shown():
    links = (GpuLink(("GPU-0", "GPU-1"), "nvlink", True),)
    report = report_of(job(EXCHANGING, gpus=(gpu(0.95), gpu(0.4, index=1)), gpu_links=links))
    assert report.gpu_imbalance == 0.55
    assert "NVLink: 0-1" in render_text(report)
    assert "load from 40% (GPU 1) to 95% (GPU 0)" in render_text(report)
