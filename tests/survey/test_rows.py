"""The rows of `top`: their GPUs, their order, their metrics, and their way between hosts."""

import msgspec
import pytest
from msgspec.structs import replace
from prometheus_client import generate_latest

from tests.support.top_rows import cards, row
from trainmon.assembly.top import Outcome, gpus_of, outcome_of, with_cards_shared, with_outcome
from trainmon.demo.scenarios import RECORDING
from trainmon.probes.gpu.probe import GpuProbe, Gpus
from trainmon.probes.host_reader import HostReader
from trainmon.recording.format import Refused
from trainmon.render.top_metrics import TopMetrics
from trainmon.replay.files import load_report
from trainmon.schema.gpu import Gpu, GpuProcess
from trainmon.schema.top import Top, by_waste
from trainmon.survey.peer import TableLines


def card(index, *pids, visible=True, instance=None):
    processes = tuple(GpuProcess(pid, 1000, visible) for pid in pids)
    uuid = f"GPU-{index}-{instance}"
    return Gpu(index, uuid, "A100", (0.2, 0.4), processes=processes, instance=instance)


def test_lost_gpus_come_first_then_lost_time_then_idle_gpus_and_healthy_jobs_last():
    in_order = [
        row(9, "checkpoint", 0.3, gpus=cards(0, 1, 2, 3)),
        row(8, "blocked", 1.0, gpus=cards(4)),
        row(7, "slow_workers", 0.9, gpus=[]),
        row(6, "time_limit", 0.0, gpus=cards(5)),
        row(5, "unknown", gpus=cards(6, load=0.0)),
        row(4),
        row(3, "healthy", gpus=cards(7)),
    ]
    assert by_waste(in_order[::-1]) == in_order


def test_a_card_counts_once_however_many_jobs_and_instances_it_has():
    host = [card(0, 1, 2), card(1, 2), card(2, 3, instance=1), card(2, instance=2)]
    jobs = [replace(row(pid), gpus=gpus_of(row(pid), {pid}, None, host)) for pid in (1, 2, 3)]
    shared = with_cards_shared(jobs)
    assert [job.cards for job in shared] == [0.5, 1.5, 0.5]
    assert shared[0].gpu_load == 0.3
    # What another job computes on a shared card is not lost.
    assert [replace(job, cost=1.0).lost_cards for job in shared] == [0.35, 1.35, 0.5]


def test_gpus_are_unknown_in_a_container_until_a_look_has_guessed_them():
    host = [card(0, 4_000_000, visible=False), card(1)]
    assert gpus_of(row(1), {1}, None, host) is None
    guess = Outcome("healthy", "", gpus=frozenset({host[0].uuid}))
    assert [gpu.index for gpu in gpus_of(row(1), {1}, guess, host)] == [0]
    assert gpus_of(row(1), {1}, None, host[1:]) == []
    assert gpus_of(row(1), {1}, None, []) is None
    assert gpus_of(row(1, cuda=False), {1}, None, []) == []


def test_a_row_ages_and_a_hang_has_no_rate_from_before_it():
    report = load_report(RECORDING)
    outcome = outcome_of(report)._replace(seconds_left=100.0)
    aged = with_outcome(row(1), outcome, 60.0)
    assert (aged.verdict, aged.cost) == (report.verdict, report.findings[0].cost)
    assert (aged.seconds_since_look, aged.seconds_left) == (60.0, 40.0)
    assert with_outcome(row(1), outcome, 160.0).seconds_left is None
    assert outcome_of(replace(report, verdict="blocked")).steps_per_second == 0


def test_every_follower_of_the_host_gets_every_load_once(monkeypatch):
    reads = []

    def read(_probe, *jobs):
        reads.append(jobs)
        return Gpus((replace(card(0), loads=(len(reads),)),))

    monkeypatch.setattr(GpuProbe, "read", read)
    monkeypatch.setattr("trainmon.probes.host_reader.now", lambda: 0.0)
    host = HostReader()
    asked = [("a", {1}), ("table", None), ("table", None), ("a", {1}), ("a", {1}), ("table", None)]
    loads = [host.gpus(*each).gpus[0].loads for each in asked]
    assert loads == [(1,), (2,), (3,), (2, 3), (4,), (4,)]
    host.forget("a")
    host.gpus("table")
    assert reads[-2:] == [({1},), ()]
    host.close()


def test_the_metrics_count_gpu_time_beyond_a_jobs_end_and_hold_no_command_or_path():
    metrics = TopMetrics()
    slow = row(1, "slow_workers", 0.25, gpus=cards(0, 1), line="train1.py:7", advice="Edit it.")
    for time in (0, 30):
        metrics.add(Top(jobs=[slow, row(2, "healthy", gpus=cards(2)), row(3)]), time)
    page = generate_latest(metrics).decode()
    assert not any(word in page for word in ("secret", "train1", "python", "/", "Sentence"))
    assert 'pid="3"' not in page
    metrics.add(Top(jobs=[]), 60)
    metrics.add(Top(jobs=[]), 90)
    assert [line for line in generate_latest(metrics).decode().split("\n") if line[:1] == "t"] == [
        "trainmon_top_jobs 0.0",
        'trainmon_top_gpu_seconds_total{user="ada",verdict="slow_workers"} 120.0',
        'trainmon_top_gpu_seconds_total{user="ada",verdict="healthy"} 60.0',
        'trainmon_top_lost_gpu_seconds_total{kind="slow_workers",user="ada"} 30.0',
    ]


def test_a_table_arrives_in_pieces_after_a_banner_and_its_text_stays_text():
    sent = Top(jobs=[row(1, "a_later_kind", 0.5, command="x\x1b]0;title\x07")])
    data, lines = b"Welcome!\nprompt> " + msgspec.json.encode(sent) + b"\n", TableLines()
    (top,) = (top for at in range(0, len(data), 7) for top in lines.feed(data[at : at + 7]))
    assert (top.jobs[0].verdict, top.jobs[0].command.isprintable()) == ("a_later_kind", True)
    assert lines.preamble == b"Welcome!\n"
    with pytest.raises(Refused):
        list(lines.feed(b'{"schema":1,"jobs":7}\n'))
