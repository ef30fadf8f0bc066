"""Synthetic ticks with the figures of public traces from real cards."""

import pytest
from msgspec.structs import replace

from tests.rules.test_gpu_ranks import on_card
from tests.support import ticks as t
from tests.support.rounds import ALL_REDUCE, rounds, stepping
from tests.support.ticks import gpu, job, kinds, report_of
from trainmon.schema.gpu import GpuLink, Pcie

UPDATING = t.in_loop(14, "torch/optim/optimizer.py:1:wrapper")
GATHERING = t.in_loop(11, t.CALL, "torch/nn/parallel/scatter_gather.py:1:gather")
NO_P2P = (GpuLink(("GPU-0", "GPU-1"), "system", False),)


def stepping_through(forward, backward, update, copy=0.0, other=0.0):
    return {
        t.FORWARD: forward,
        t.BACKWARD: backward,
        UPDATING: update,
        t.COPY: copy,
        t.OTHER: other,
    }


# pytorch/kineto at 041e7ce9, tb_plugin/samples: ResNet-50 on a V100, with no workers and with four.
@pytest.mark.parametrize("samples", [25, 100])
def test_a_v100_that_waits_for_launches_is_not_healthy(samples):
    shares = stepping_through(0.36, 0.32, 0.28, copy=0.04)
    first = report_of(job(shares, samples=samples, gpus=(gpu(0.73),))).findings[0]
    assert (first.kind, first.cost) == ("host_bound", pytest.approx(0.23, abs=0.02))
    assert first.speedup.high <= 1 / 0.72


def test_nor_is_its_second_trace_in_which_a_copy_takes_half_of_the_idle_time():
    shares = stepping_through(0.34, 0.31, 0.23, copy=0.09) | {t.WAITING: 0.03}
    report = report_of(job(shares, seconds=20, workers=4, running=0.6, gpus=(gpu(0.82),)))
    assert {"host_bound", "sync_point"} <= set(kinds(report))


def test_the_gain_of_workers_on_that_v100_is_in_the_range():
    shares = stepping_through(0.24, 0.18, 0.17, copy=0.02) | {t.LOADING: 0.39}
    first = report_of(job(shares, gpus=(gpu(0.55),))).findings[0]
    assert first.kind == "loader_in_main"
    assert first.speedup.low <= 1.39 <= first.speedup.high


# facebookresearch/HolisticTraceAnalysis, tests/data: ns_resolution_trace and nccl_parser_config.
@pytest.mark.parametrize(
    ("shares", "load", "verdict"),
    [
        (stepping_through(0.28, 0.65, 0.01, copy=0.06), 0.98, "healthy"),
        (stepping_through(0.47, 0.47, 0.06), 0.23, "host_bound"),
    ],
    ids=["V100 with a full queue", "A100 that waits for launches"],
)
def test_the_load_tells_a_full_launch_queue_from_slow_launches(shares, load, verdict):
    assert report_of(job(shares, gpus=(gpu(load),))).verdict == verdict


# InternLM/AcmeTrace, data/utilization: two clusters of A100s that train LLMs. Their median load is
# 98% and 99%, their median SM activity 0.33 and 0.50, and 0.73 is their upper quartile.
@pytest.mark.parametrize("nvlink", [1e9, 60e9])
@pytest.mark.parametrize(
    ("card", "verdict"),
    [
        ({"sm_activity": 0.33}, "unknown"),
        ({"sm_activity": 0.5}, "healthy"),
        ({"sm_activity": 0.73}, "healthy"),
        ({"watts": 100.0}, "unknown"),
        ({"watts": 290.0}, "healthy"),
    ],
)
def test_the_usual_effort_of_a_cluster_shows_no_wait(card, verdict, nvlink):
    ticks = on_card(nvlink=nvlink, **card)
    assert report_of(rounds([ticks, ticks])).verdict == verdict


@pytest.mark.parametrize("nvlink", [0.0, 60e9, 150e9])
@pytest.mark.parametrize("landing", [t.SYNC, ALL_REDUCE], ids=["item", "collective"])
def test_an_h100_at_a_middling_activity_is_healthy_beside_traffic(nvlink, landing):
    doing = stepping((t.BACKWARD, 0.3), (landing, 0.7))
    ticks = on_card(sm_activity=0.6, nvlink=nvlink, doing=doing)
    assert report_of(rounds([ticks, ticks])).verdict == "healthy"


@pytest.mark.parametrize(
    ("name", "verdict"), [("NVIDIA H100 80GB HBM3", "comm_bound"), ("NVIDIA B200", "healthy")]
)
def test_whether_traffic_fills_nvlink_depends_on_the_card(name, verdict):
    ticks = on_card(sm_activity=0.6, nvlink=320e9)
    ticks = [replace(tick, gpus=(replace(tick.gpus[0], name=name),)) for tick in ticks]
    assert report_of(rounds([ticks, ticks])).verdict == verdict


def rtx_4090(traffic, **fields):
    link = Pcie(4, 16, 4, 16, traffic, traffic)
    return gpu(1.0, power=240.0, power_limit=450.0, pcie=link, **fields)


@pytest.mark.parametrize(("traffic", "expected"), [(50e6, []), (22e9, ["comm_bound"])])
def test_ranks_on_cards_at_half_their_power_wait_only_for_a_full_link(traffic, expected):
    ticks = [replace(tick, gpus=(rtx_4090(traffic),), gpu_links=NO_P2P) for tick in on_card()]
    assert kinds(report_of(rounds([ticks, ticks]))) == expected


@pytest.mark.parametrize(("traffic", "verdict"), [(50e6, "healthy"), (22e9, "comm_bound")])
def test_and_so_does_one_process_on_both(traffic, verdict):
    cards = rtx_4090(traffic), rtx_4090(traffic, index=1)
    ticks = job({GATHERING: 0.8, t.BACKWARD: 0.2}, gpus=cards, gpu_links=NO_P2P)
    assert report_of(ticks).verdict == verdict


@pytest.mark.parametrize(
    ("low_of_five", "verdict"), [(1, "healthy"), (2, "healthy"), (4, "comm_bound")]
)
def test_a_cards_own_peaks_show_a_spin_only_if_most_instants_lack_them(low_of_five, verdict):
    def card(time):
        return gpu(1.0, power=75.0 if time % 5 < low_of_five else 290.0, power_limit=300.0)

    ticks = [replace(tick, gpus=(card(tick.time),)) for tick in on_card()]
    assert report_of(rounds([ticks, ticks])).verdict == verdict
