import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.ticks import gpu, job, kinds, report_of
from trainmon.probes.gpu.meanings import Selection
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
