"""The real NVML binding, on each kind of host that the simulated driver can be."""

import json
import sys

import pytest

from tests.support.evidence import decided_lines, reports_until, sampled
from tests.support.processes import TRAINMON, snapshot, trainmon, wait_until

pytestmark = pytest.mark.parallel

HALF = pytest.approx(0.5, abs=0.2)


@pytest.fixture
def on_host(start, gpu):
    """The report of a job on `devices` of a host with those `words`."""

    def on_host(words, *devices, seconds=2, **variables):
        job = start("gpu_bare.py", *devices, env=gpu | variables)
        return reports_until(job, sampled(seconds, 1), env={**gpu, "SIM_GPU": words})[-1]

    return on_host


def own(report):
    return [card for card in report["gpus"] if card["used_by_job"]]


def gaps(report):
    return [each["reason"] for each in report["missing"] if each["source"] == "gpu"]


def test_a_new_card_gives_every_reading(on_host):
    report = on_host("h100 nvlink desktop", 0)
    (card,) = own(report)
    assert card["memory_used_bytes"] == (1024 + 900) << 20
    assert card["flop_utilization"] == pytest.approx(card["tensor_activity"], abs=0.01)
    assert (card["load"], card["job_load"], card["job_memory_bytes"]) == (HALF, HALF, 1 << 30)
    assert card["sm_activity"] == pytest.approx(2 * card["tensor_activity"], abs=0.01)
    assert (card["temperature_celsius"], card["power_limit_watts"]) == (58, 300)
    assert (card["clock_reasons"], card["xids"], card["guessed"]) == ([], [], False)
    assert list(card["pcie"].values()) == [4, 16, 4, 16, 0, 0]
    assert card["nvlink_in_bytes_per_second"] == pytest.approx(1 << 20, rel=0.3)


def test_k80s_on_an_old_driver_give_their_links_and_no_made_up_readings(on_host):
    report = on_host("k80 cards=6", 0, 1, 4)
    assert [card["index"] for card in own(report)] == [0, 1, 4]
    card = own(report)[0]
    assert (card["load"], card["clock_reasons"]) == (HALF, [])
    unknown = card["sm_activity"], card["nvlink_in_bytes_per_second"]
    assert (*unknown, card["pcie"]["in_bytes_per_second"]) == (None, None, None)
    assert [list(link.values()) for link in report["gpu_links"]] == [
        [[0, 1], "board", True],
        [[0, 4], "system", False],
        [[1, 4], "system", False],
    ]


@pytest.mark.parametrize(
    ("words", "unknown"),
    [
        ("gb10", ("memory_used_bytes", "job_memory_bytes", "power_limit_watts")),
        ("unsupported", ("load", "power_watts", "clock_mhz", "clock_reasons")),
    ],
)
def test_what_a_card_lacks_is_null(on_host, words, unknown):
    report = on_host(words, 0)
    (card,) = own(report)
    assert [card[name] for name in unknown] == [None] * len(unknown)
    assert card["load"] == (None if "load" in unknown else HALF)


@pytest.mark.parametrize(("words", "load"), [("mig h100", HALF), ("mig", None)])
def test_a_mig_instance_has_a_load_only_with_gpm(on_host, words, load):
    report = on_host(words, 9)
    (card,) = own(report)
    assert (card["uuid"][:8], card["mig_instance"], card["load"]) == ("MIG-9999", 2, load)
    assert (card["memory_total_bytes"], bool(gaps(report))) == (20 << 30, load is None)


def test_host_pids_on_a_shared_host_give_a_guess(on_host, start, gpu):
    start("gpu_bare.py", 1, 6, env=gpu)

    report = on_host("cards=8 host_pids", 3, CUDA_VISIBLE_DEVICES="3")
    (card,) = own(report)
    assert (card["index"], card["guessed"], card["job_memory_bytes"]) == (3, True, None)
    assert "GPU 3 is a guess" in report["notes"][0]


def test_shares_under_other_pids_are_not_taken_for_zero(on_host, start, gpu):
    start("gpu_bare.py", 0, env=gpu)

    report = on_host("mixed_pids", 0)
    assert own(report)[0]["job_load"] is None


def test_memory_that_no_listed_process_holds_means_a_neighbour(on_host, start, gpu):
    start("gpu_bare.py", 0, "contained", env=gpu)

    report = on_host("", 0)
    assert own(report)[0]["job_load"] is None
    assert "1.1 GB of GPU 0 belongs to no process" in report["notes"][0]


def test_samples_since_boot_that_stop_when_idle_give_the_true_load(on_host):
    (card,) = own(on_host("boot_stamps dry", 0, "slowly", seconds=4))
    assert card["load"] == HALF


def test_cards_that_hang_or_refuse_hold_up_no_other(on_host):
    report = on_host("cards=3 hang=0 refuse=1", 2, seconds=4)
    assert (own(report)[0]["load"], report["gpus"][0]["trouble"]) == (HALF, "hung")
    assert "GPU 0 has not answered" in gaps(report)[0]
    assert "refuses to open GPU 1" in gaps(report)[1]
    assert report["window"]["samples"]


def test_a_library_that_does_not_fit_the_driver_is_named(start, gpu):
    report = snapshot(
        start("gpu_bare.py", 0, env=gpu), seconds=0.5, env={**gpu, "SIM_GPU": "mismatch"}
    )
    assert report["gpus"] == []
    assert "differ in version" in gaps(report)[0]


def test_a_card_that_falls_off_the_bus_is_the_verdict(start, launch, gpu):
    job = start("gpu_bare.py", 0, env=gpu)
    monitor = launch(*TRAINMON, "attach", job.pid, env=gpu).ready()
    job.process.stdin.write(b"79\n")
    job.process.stdin.flush()

    def verdicts():
        return decided_lines(monitor.output())

    assert "gpu_degraded: The driver has lost GPU 0" in wait_until(verdicts, "the verdict")[0]


def test_a_native_dump_is_announced_and_the_job_goes_on(launch):
    job = launch(sys.executable, "-uc", "import zlib\nwhile 1: zlib.crc32(bytes(10**7)); print()")
    done = trainmon("snapshot", job.ready().pid, "--duration", 0.5, "--native", "--format", "json")
    native = json.loads(done.stdout)["native"]
    assert "pauses the job" in done.stderr
    assert (native["problem"], native["waits_for_gpu"]) == (None, False)
    steps = len(job.output())
    assert wait_until(lambda: len(job.output()) > steps, "the job to go on")
