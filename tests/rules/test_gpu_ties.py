import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.ticks import gpu, job, kinds, report_of
from trainmon.probes.gpu.meanings import Selection
from trainmon.schema.gpu import GpuProcess
from trainmon.schema.model import BatchTensor
from trainmon.schema.model_reading import ModelReading
from trainmon.schema.tick import Missing, Runtime

IN_A_CONTEXT = Runtime(torch=True, gpu_open=True, gpus_hidden=False, gpu_context=True)
UNMATCHED = tuple(
    replace(gpu(0.2, pid=500 + index, visible=False, index=index), minor=7 - index)
    for index in range(4)
)


def own(gpus, gpu_context=True, **selection):
    runtime = replace(IN_A_CONTEXT, gpu_context=gpu_context)
    report = report_of(job(t.COMPUTING, gpus=Selection(**selection).marked(gpus), runtime=runtime))
    assert all(each.guessed for each in report.gpus if each.used_by_job)
    assert ("gpu_starved" in kinds(report)) == any(each.used_by_job for each in report.gpus)
    return [each.index for each in report.gpus if each.used_by_job]


@pytest.mark.parametrize(
    ("runtime", "expected"),
    [
        ({}, []),
        ({"visible_devices": ("2",)}, [2]),
        ({"visible_devices": ("GPU-1",)}, [1]),
        ({"visible_devices": ("1", "2")}, []),
        ({"minors": (4,)}, [3]),
        ({"visible_devices": ("1", "2"), "minors": (4, 5)}, [2]),
        # The script set the variable again after it started.
        ({"visible_devices": ("0",), "minors": (4,)}, []),
        ({"visible_devices": ("2",), "gpu_context": False}, []),
    ],
)
def test_a_guess_needs_a_context_and_one_gpu_that_fits(runtime, expected):
    assert own(UNMATCHED, **runtime) == expected


@pytest.mark.parametrize(("pci_order", "expected"), [(False, []), (True, [1])])
def test_cudas_numbers_are_not_nvmls_among_different_cards(pci_order, expected):
    mixed = (UNMATCHED[0], replace(UNMATCHED[1], name="Faster card"))
    assert own(mixed, visible_devices=("1",), pci_order=pci_order) == expected


def test_a_card_that_was_not_read_may_be_the_jobs():
    missing = (Missing("gpu", "The driver refuses to open GPU 1."),)
    ticks = job(t.COMPUTING, gpus=(gpu(0, pid=None),), runtime=IN_A_CONTEXT, missing=missing)
    report = report_of(ticks)
    assert (report.verdict, report.gpus[0].used_by_job) == ("unknown", None)


def test_unmatched_pids_are_not_called_another_job():
    two = replace(gpu(1.0), processes=UNMATCHED[0].processes + UNMATCHED[1].processes)
    assert report_of(job(t.COMPUTING, gpus=(two,), runtime=IN_A_CONTEXT)).verdict == "unknown"


def test_other_peoples_idle_gpus_are_not_starved():
    others = tuple(gpu(0.1, pid=500 + index, index=index) for index in range(7))
    assert report_of(job(t.COMPUTING, gpus=(*others, gpu(0.98, index=7)))).verdict == "healthy"


def test_a_gpu_that_the_job_may_not_use_is_not_unused():
    runtime = Runtime(torch=True, gpu_open=False, gpus_hidden=False)
    gpus = Selection(("0",)).marked((gpu(0.9, pid=555), gpu(0, pid=None, index=1)))
    assert kinds(report_of(job(t.COMPUTING, gpus=gpus, runtime=runtime))) == []


def on_cuda(*indexes, **fields):
    return ModelReading(name="Net", device="cuda", device_indexes=indexes, **fields)


@pytest.mark.parametrize(
    ("model", "selection", "expected"),
    [
        (on_cuda(2), {"minors": (4, 5, 6, 7)}, [2]),
        (on_cuda(0, 1), {"visible_devices": ("3", "1", "0")}, [1, 3]),
        (on_cuda(1), {"visible_devices": ("GPU-2", "GPU-0")}, [0]),
        # The script chose cards 2 and 3 after it started.
        (on_cuda(1), {"minors": (4, 5)}, [3]),
        (on_cuda(0), {"visible_devices": ("0", "2", "3"), "minors": (4, 5)}, []),
        (on_cuda(0, wrappers=("DataParallel",)), {}, []),
    ],
)
def test_the_models_devices_say_which_of_the_visible_cards_are_used(model, selection, expected):
    gpus = Selection(**selection).marked(UNMATCHED)
    report = report_of(job(t.COMPUTING, gpus=gpus, runtime=IN_A_CONTEXT, model=model))
    assert [each.index for each in report.gpus if each.used_by_job] == expected


ON_CPU = ModelReading(name="Net", device="cpu")
OFFLOADED = replace(ON_CPU, inputs=(BatchTensor("x", (8,), "int64", "cuda"),))
ONLY_A_CONTEXT = (GpuProcess(t.TRAINER, 1, True, 0.0), GpuProcess(555, 1, True, 0.9))


@pytest.mark.parametrize(
    ("busy", "model", "verdict"),
    [
        (gpu(0.9, pid=555), None, "gpu_unused"),
        (gpu(0.9, pid=555, visible=False), ON_CPU, "gpu_unused"),
        (replace(gpu(0.9), processes=ONLY_A_CONTEXT), ON_CPU, "gpu_unused"),
        (gpu(0.9, pid=555, visible=False), OFFLOADED, "unknown"),
        (gpu(0.9, pid=555, visible=False), None, "unknown"),
    ],
)
def test_a_cpu_job_that_has_opened_every_card_leaves_the_free_one_unused(busy, model, verdict):
    runtime, gpus = replace(IN_A_CONTEXT, gpu_context=False), (busy, gpu(0, pid=None, index=1))
    assert report_of(job(t.COMPUTING, gpus=gpus, runtime=runtime, model=model)).verdict == verdict


def test_a_model_on_the_gpu_is_not_told_to_move_there():
    assert "gpu_unused" not in kinds(report_of(job(t.COMPUTING, gpus=(gpu(0),), model=on_cuda(0))))


@pytest.mark.parametrize(
    "card",
    [gpu(1.0, memory_unlisted=8 << 30), gpu(1.0), gpu(1.0, pid=555, visible=False)],
    ids=["hidden neighbour", "memory unknown", "guess"],
)
def test_waiting_for_busy_workers_under_a_load_that_may_be_anothers_is_a_stall(card):
    report = report_of(job(t.STARVED, workers=1, gpus=(card,), runtime=IN_A_CONTEXT))
    assert (kinds(report), report.gpus[0].job_load) == (["slow_workers"], None)
    assert "perhaps for another job" in report.findings[0].evidence[-1]


def test_a_hidden_neighbours_load_does_not_prove_health():
    report = report_of(job(t.COMPUTING, gpus=(gpu(1.0, memory_unlisted=8 << 30),)))
    assert (report.verdict, "another container" in report.notes[0]) == ("unknown", True)


def test_memory_that_is_unlisted_for_a_moment_is_the_jobs_own():
    ticks = job(t.COMPUTING, gpus=(gpu(1.0, memory_unlisted=0),))
    ticks[-1] = replace(ticks[-1], gpus=(gpu(1.0, memory_unlisted=8 << 30),))
    assert report_of(ticks).verdict == "healthy"
