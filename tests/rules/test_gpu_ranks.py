"""Ranks whose waits are NCCL's spinning kernel, with the readings that real cards give."""

import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.rounds import ALL_REDUCE, METRICS, rank, rounds, stepping
from tests.support.ticks import kinds
from trainmon.schema.gpu import Fabric, Pcie
from trainmon.session.watch import Watch

ON_THE_GPU = stepping((t.BACKWARD, 0.1), (t.SYNC, 0.9))


def activity(spinning):
    return 0.92 * (1 - spinning) + 0.18 * spinning


def on_card(watts=None, nvlink=0.0, doing=ON_THE_GPU, **fields):
    def card(time):
        power = {"power": watts, "power_limit": 400.0, "energy": watts * time} if watts else {}
        return t.gpu(1.0, nvlink_sent=int(nvlink * time), **power | fields)

    return [replace(tick, gpus=(card(tick.time),)) for tick in rank(doing)]


def report_of(*ranks, **options):
    return t.report_of(rounds(ranks, **options))


@pytest.mark.parametrize(
    ("waiting", "working"),
    [
        ({"sm_activity": activity(0.35)}, {"sm_activity": activity(0)}),
        ({"sm_activity": 0.65 * 0.6 + 0.35 * 0.18}, {"sm_activity": 0.6}),
        ({"watts": 0.65 * 380 + 0.35 * 80}, {"watts": 380.0}),
    ],
    ids=["H100", "small model", "A100"],
)
def test_a_straggler_shows_against_the_other_cards(waiting, working):
    (finding,) = report_of(on_card(**waiting), on_card(**working), on_card(**waiting)).findings
    assert (finding.kind, finding.rank) == ("straggler", 1)
    assert finding.cost == pytest.approx(0.35, abs=0.02)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"watts": 305.0}, {"watts": 270.0}),
        ({"watts": 305.0}, {"watts": 262.0}),
        ({"sm_activity": 0.93}, {"sm_activity": 0.89}),
        ({"watts": 390.0}, {"watts": 250.0, "power_limit": 300.0}),
        # An instant's power is no evidence beside the energy counter.
        ({"watts": 305.0}, {"watts": 305.0, "power": 120.0}),
    ],
)
def test_healthy_cards_differ(one, other):
    assert report_of(on_card(**one), on_card(**other)).verdict == "healthy"


@pytest.mark.parametrize(
    ("card", "verdict"),
    [
        ({"sm_activity": activity(0.6), "nvlink": 180e9}, "comm_bound"),
        ({"watts": 0.4 * 320 + 0.6 * 80, "nvlink": 120e9}, "comm_bound"),
        (
            {"sm_activity": activity(0.6), "doing": stepping((t.BACKWARD, 0.3), (ALL_REDUCE, 0.7))},
            "comm_bound",
        ),
        ({"sm_activity": activity(0.95)}, "unknown"),
        ({"sm_activity": activity(0.6), "nvlink": 1e9}, "unknown"),
        ({"sm_activity": activity(0.05), "nvlink": 180e9}, "healthy"),
    ],
    ids=["traffic", "traffic and power", "stacks", "tiny kernels", "small model", "overlapped"],
)
def test_low_effort_is_an_exchange_where_something_else_shows_one(card, verdict):
    assert report_of(on_card(**card), on_card(**card)).verdict == verdict


def test_in_long_steps_the_spin_shows_beside_the_same_cards_work():
    ticks = [
        replace(tick, gpus=(t.gpu(1.0, sm_activity=activity(tick.time % 4 >= 1.5)),))
        for tick in rank(ON_THE_GPU, seconds=11)
    ]
    (finding,) = report_of(ticks, ticks).findings
    assert (finding.kind, finding.cost) == ("comm_bound", pytest.approx(0.5, abs=0.02))


def test_nccls_traffic_on_pcie_is_no_copy_of_batches():
    copying = stepping((t.BACKWARD, 0.1), (t.COPY, 0.9))
    ticks = on_card(doing=copying, sm_activity=0.9, pcie=Pcie(4, 16, 4, 16, 22e9, 21e9))
    assert report_of(ticks, ticks).verdict == "healthy"


def test_a_ranks_own_copies_still_show():
    copying = stepping((t.BACKWARD, 0.1), (t.COPY, 0.9))
    ticks = on_card(doing=copying, pcie=Pcie(4, 16, 4, 16, 16e9, 2e9))
    assert kinds(report_of(ticks, ticks)) == ["batch_transfer"]


def long_steps(seconds, odd):
    def scoring(time):
        return time % 6 >= 2.76

    def doing(time):
        return t.BACKWARD if time % 6 < 0.3 else METRICS if odd and scoring(time) else t.SYNC

    def card(end):
        loads = (float(not (odd and scoring(end - back / 5))) for back in range(5, 0, -1))
        return replace(t.gpu(0), loads=tuple(loads))

    ticks = rank(doing, seconds, steps_at=lambda time: time // 6)
    return [replace(tick, gpus=(card(tick.time),)) for tick in ticks]


@pytest.mark.parametrize("seconds", [9, 10, 11])
def test_steps_of_six_seconds_are_judged_between_ranks(seconds):
    watch = Watch()
    for each in rounds([long_steps(seconds, odd=False), long_steps(seconds, odd=True)]):
        watch.add(each)
    first = watch.report().findings[0]
    assert (first.kind, first.rank, str(first.location)) == ("straggler", 1, "metrics.py:31")


def test_long_steps_that_keep_pace_are_healthy():
    assert report_of(*[long_steps(10, odd=False)] * 2).verdict == "healthy"


def sending(spinning, out=1e9, into=1e9, rdma=0.0, sockets=2):
    return [
        replace(
            tick,
            host=replace(
                tick.host, sent_bytes=int(out * tick.time), received_bytes=int(into * tick.time)
            ),
            fabric=Fabric(("mlx5_0",), int(rdma * tick.time), sockets),
        )
        for tick in on_card(sm_activity=activity(spinning))
    ]


@pytest.mark.parametrize("rdma", [0.0, 1.05e9], ids=["Ethernet", "IP over InfiniBand"])
@pytest.mark.parametrize("world", [2, 16])
def test_tcp_beside_rdma_ports_is_named(rdma, world):
    (finding,) = report_of(*[sending(0.7, rdma=rdma)] * 2, world=world).findings
    assert (finding.kind, finding.cost) == ("comm_bound", pytest.approx(0.7, abs=0.04))
    assert "over TCP sockets, at 1 GB/s" in finding.summary.replace("1.0 ", "1 ")
    assert "NCCL_IB_DISABLE" in finding.advice[0]


@pytest.mark.parametrize(
    ("traffic", "noted"),
    [({}, True), ({"rdma": 20e9}, False), ({"out": 1e6}, False), ({"sockets": 0}, False)],
    ids=["overlapped", "RDMA", "streamed data", "another job's"],
)
def test_tcp_that_costs_nothing_visible_is_a_note(traffic, noted):
    report = report_of(*[sending(0.0, **traffic)] * 2)
    assert (report.verdict, any("TCP" in note for note in report.notes)) == ("healthy", noted)
