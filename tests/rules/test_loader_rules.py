import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.ticks import job, kinds, report_of
from trainmon.schema.tick import Limits, Mount, Neighbour, Peers


def advice(report):
    return " ".join(line for finding in report.findings for line in finding.advice)


def test_idle_cores_mean_more_workers_and_the_gain_brackets_amdahls_law():
    report = report_of(job(t.STARVED, workers=2))
    (finding,) = report.findings
    assert (finding.cost, str(finding.location)) == (0.8, "data.py:7")
    assert finding.speedup.low < 5 < finding.speedup.high
    first = finding.actions[0]
    assert (first.setting, first.value) == ("num_workers", 7)
    assert first.speedup.low < 3.5 < first.speedup.high <= 1.5 * first.speedup.low
    assert [each.text for each in finding.actions] == finding.advice


def test_a_job_that_fills_the_host_is_not_limited_and_gets_no_more_workers():
    report = report_of(job(t.STARVED, workers=16, running=0.49, queued=0.51))
    assert kinds(report) == ["slow_workers"]
    assert "num_workers" not in advice(report)
    assert any(each.startswith("It would take") for each in report.findings[0].evidence)


@pytest.mark.parametrize(
    ("limit", "remedy"),
    [
        ({"cores": [0]}, "taskset"),
        ({"cores": [0], "scheduler": "slurm"}, "--cpus-per-task="),
        ({"quota": 1.0, "throttled": 3.0}, "docker --cpus"),
        ({"quota": 1.0, "throttled": 3.0, "scheduler": "kubernetes"}, "pod's CPU limit"),
        (
            {"busy": dict.fromkeys(range(8), 1.0), "neighbours": (Neighbour(7, "make", 7.0, 1.0),)},
            "cores of their own",
        ),
    ],
)
def test_a_limit_explains_slow_workers(limit, remedy):
    report = report_of(job(t.STARVED, workers=4, running=0.2, queued=0.8, **limit))
    assert kinds(report) == ["cpu_limited", "slow_workers"]
    assert remedy in advice(report)
    assert "num_workers=" not in advice(report)


def test_ranks_on_the_same_cores_share_what_a_neighbour_takes():
    busy = {"busy": dict.fromkeys(range(8), 1.0), "neighbours": (Neighbour(7, "make", 1.6, 1.0),)}
    ticks = job(t.COMPUTING, running=0.2, queued=0.8, **busy)
    report = report_of([replace(each, peers=Peers((5,), 6.2 * each.time)) for each in ticks])
    assert report.findings[0].cost == pytest.approx(1.6 / 8)


def test_narrow_affinity_alone_is_no_fault():
    assert report_of(job(t.COMPUTING, cores=[3])).verdict == "healthy"


def test_a_network_mount_is_named_although_no_disk_counter_moves():
    waits = {("file", f"/mnt/data/clips/{clip}"): 1 for clip in range(9)}
    mounts = (Mount("/", "ext4", "/dev/sda"), Mount("/mnt/data", "nfs4", "filer:/data"))
    report = report_of(job(t.STARVED, workers=2, running=0.1, waits=waits, mounts=mounts))
    assert kinds(report) == ["slow_storage"]
    assert "reads of 4.0 kB from /mnt/data/clips (nfs4 on /mnt/data)" in report.summary
    assert "to a local SSD" in advice(report)


def test_sleeping_workers_are_not_storage():
    report = report_of(job(t.STARVED, workers=2, running=0.05, waits={("sleep", None): 9}))
    assert kinds(report) == ["slow_workers"]


def test_storage_goes_ahead_of_loading_in_the_trainer():
    shares = {t.LOADING: 0.8, t.BACKWARD: 0.2}
    report = report_of(job(shares, running=0.3, waits={("file", "/data"): 9}))
    assert kinds(report) == ["slow_storage", "loader_in_main"]


def test_a_tiny_dev_shm_is_mentioned_before_workers():
    limits = Limits(None, None, 64 << 20, "container")
    report = report_of(job({t.LOADING: 0.6, t.BACKWARD: 0.4}, limits=limits))
    assert "/dev/shm" in report.findings[0].advice[0]


def test_batches_that_cost_more_to_hand_over_than_to_make_need_no_workers():
    receiving = t.in_loop(10, t.NEXT, "torch/multiprocessing/reductions.py:1:rebuild_storage_fd")
    shares = {receiving: 0.4, t.FORWARD: 0.2, t.BACKWARD: 0.4}
    idle = {t.WORKING: 0.02, t.stack(t.WORKER_LOOP, "/usr/lib/queue.py:1:get"): 0.98}
    (finding,) = report_of(job(shares, workers=4, running=0.02, worker_shares=idle)).findings
    first = finding.actions[0]
    assert (finding.kind, first.setting, first.value) == ("batch_transfer", "num_workers", 0)
    assert first.speedup.low < 1 / 0.68 < first.speedup.high
