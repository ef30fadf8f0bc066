"""Advice on loading holds for the data set that was read, and says what was not."""

import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.insides import DECODING, JITTER, RESIZE, TRANSFORMERS, loading, reading, under
from trainmon.render import wording
from trainmon.schema.pace import Loader
from trainmon.schema.pipeline import StageCount
from trainmon.schema.setup import Feed, Option, Setup, Transform

IN_THE_TRAINER = {t.LOADING: 0.8, t.FORWARD: 0.07, t.BACKWARD: 0.13}
RECEIVING = t.in_loop(10, t.NEXT, "torch/multiprocessing/reductions.py:1:rebuild_storage_fd")
IDLE = {t.WORKING: 0.02, t.stack(t.WORKER_LOOP, "/usr/lib/queue.py:1:get"): 0.98}


def finding_for(*traits, pipeline=None, transforms=(), workers=0, **fields):
    shares = t.STARVED if workers else IN_THE_TRAINER
    setup = Setup(feed=Feed(traits, transforms))
    return loading(pipeline, shares, workers, setup=setup, **fields).findings[0]


def worker_counts(finding):
    return [each.value for each in finding.actions if each.setting == "num_workers"]


def handing_over(loader, feed, shares=None, **fields):
    shares = shares or {RECEIVING: 0.4, t.FORWARD: 0.2, t.BACKWARD: 0.4}
    fields |= {"running": 0.02, "worker_shares": IDLE, "setup": Setup(feed=feed)}
    return loading(None, shares, 4, loader, **fields).findings[0]


@pytest.mark.parametrize("traits", [(), ("stream", "shards"), ("random",), ("device",)])
def test_a_data_set_that_allows_workers_gets_several_without_a_condition(traits):
    first = finding_for(*traits).actions[0]
    assert (first.value > 1, first.effect, " if " in first.text) == (True, "none", False)


@pytest.mark.parametrize(
    ("trait", "step"),
    [("stream", "get_worker_info"), ("handle", "in each worker"), ("generator", "Seed the")],
)
def test_one_that_a_second_worker_would_spoil_gets_one_and_the_way_to_more(trait, step):
    finding = finding_for(trait)
    assert worker_counts(finding) == [1]
    (more,) = [each for each in finding.actions if step in each.text]
    assert (more.settings, more.speedup.low > 2) == (None, True)
    assert worker_counts(finding_for(trait, workers=1)) == []


def test_more_workers_reorder_a_stream_which_resuming_must_allow_for():
    assert "Resume at an epoch's end" in finding_for("stream", "shards").actions[0].text


def test_a_worker_with_its_own_generator_is_kept_so_that_epochs_differ():
    (one,) = [each for each in finding_for("generator").actions if each.settings]
    assert one.settings == {"num_workers": 1, "persistent_workers": True}
    assert worker_counts(finding_for("generator", "changed")) == []


def test_a_data_set_that_uses_the_gpu_must_first_stop_doing_so():
    finding = finding_for("device", gpus=(t.gpu(0.15),))
    assert worker_counts(finding) == []
    assert any("cannot use CUDA" in each for each in finding.advice)


def test_a_data_set_that_calls_the_model_gets_neither_workers_nor_a_cache():
    finding = finding_for("model", pipeline=reading(DECODING))
    assert not any("worker" in each or "ache" in each for each in finding.advice)
    assert any("stale copy" in each for each in finding.evidence)


def test_what_was_not_read_is_part_of_the_sentence():
    first = loading(None, IN_THE_TRAINER, 0).findings[0].actions[0]
    assert "if the data set is indexed or shards." in first.text
    assert first.text.endswith("where a pass over the loader takes a second or more.")


def test_hydras_option_is_typed_as_an_override():
    pipeline = reading(DECODING, workers_flag=Option("data.workers", 0, "override"))
    finding = finding_for("random", pipeline=pipeline)
    (action,) = [each for each in finding.actions if each.settings]
    assert action.text.startswith(f"Run it with data.workers={action.value}. ")


@pytest.mark.parametrize(
    ("loader", "arguments", "others"),
    [
        (Loader(8, 4, False, False, 2), (), {}),
        (Loader(8, 4, True, False, 2), (), {"persistent_workers": False}),
        (Loader(8, 4, False, False, 2), ("prefetch_factor",), {"prefetch_factor": None}),
        (
            Loader(8, 4, False, False, 2),
            None,
            {"prefetch_factor": None, "timeout": 0, "multiprocessing_context": None},
        ),
        (Loader(8, 4, False, False, 2), ("timeout",), {"timeout": 0}),
    ],
)
def test_no_workers_comes_with_all_that_needs_them(loader, arguments, others):
    first = handing_over(loader, Feed(arguments=arguments)).actions[0]
    assert first.settings == {"num_workers": 0} | others


def test_a_worker_that_queues_behind_others_is_not_taken_for_an_idle_one():
    ticks = t.job({t.WAITING: 0.94, t.FORWARD: 0.02, t.BACKWARD: 0.04}, workers=1)
    for index, tick in enumerate(ticks):
        trainer, worker = tick.processes
        crowded = t.process(worker.pid, tick.time, running=0.6, queued=0.4)
        ticks[index] = replace(tick, processes=(trainer, crowded))
    findings = t.report_of(ticks).findings
    assert findings
    assert all(0 not in worker_counts(finding) for finding in findings)


def test_the_trainer_has_its_own_names_for_those():
    shares = under(TRANSFORMERS, {RECEIVING: 0.4, t.FORWARD: 0.2, t.BACKWARD: 0.4})
    first = handing_over(Loader(8, 4, True, False, 2), Feed(), shares).actions[0]
    assert first.settings == {
        "dataloader_num_workers": 0,
        "dataloader_persistent_workers": False,
        "dataloader_prefetch_factor": None,
    }


def test_a_pinning_thread_that_never_rests_is_switched_off_and_the_workers_stay():
    pinning = t.stack(
        f"{t.PYTHON}/threading.py:1:_bootstrap",
        "torch/utils/data/_utils/pin_memory.py:1:_pin_memory_loop",
    )
    ticks = t.job(t.STARVED, workers=4, running=0.02, worker_shares=IDLE)
    for at, tick in enumerate(ticks[1:], 1):
        thread = t.track_of([pinning] * 100, at - 1, thread=7, name="Thread-1")
        ticks[at] = replace(tick, tracks=(*tick.tracks, thread))
    finding = t.report_of(ticks).findings[0]
    assert (finding.actions[0].settings, worker_counts(finding)) == ({"pin_memory": False}, [])


def caching(*traits, steps):
    pipeline = reading(DECODING, RESIZE, replace(JITTER, count=100, input_size=(224, 224)))
    transforms = tuple(Transform(*each) for each in steps)
    finding = finding_for(*traits, pipeline=pipeline, transforms=transforms)
    return next((each for each in finding.actions if each.text.startswith("Cache")), None)


def test_the_pipeline_is_cached_up_to_its_first_random_transform():
    action = caching(steps=[("Resize", False), ("ColorJitter", True)])
    assert action.text.startswith("Cache all that comes before ColorJitter")
    assert action.speedup.low < 1 / (1 - 0.8 * 500 / 600) < action.speedup.high
    later = caching(steps=[("ColorJitter", True), ("Resize", False)])
    assert later.speedup.high < action.speedup.high


@pytest.mark.parametrize("trait", ["random", "stream", "changed"])
def test_what_differs_between_epochs_is_not_cached(trait):
    assert caching(trait, steps=[("Resize", False), ("ColorJitter", True)]) is None


def test_an_action_gains_only_what_its_own_stage_costs():
    stages = [StageCount(name, 24, within=("Compose",)) for name in ("Blur", "Crop", "Solarize")]
    pipeline = reading(StageCount("ColorJitter", 28, within=("Compose",)), *stages)
    stock = (*t.LOADING[:-1], *t.stack(f"{t.PYTHON}/site-packages/torchvision/transforms/t.py:1:f"))
    shares = {stock: 0.8, t.FORWARD: 0.07, t.BACKWARD: 0.13}
    finding = loading(pipeline, shares, 0).findings[0]
    (action,) = [each for each in finding.actions if "ColorJitter" in each.text]
    assert action.speedup.high < 1.25 / (1 - 0.8 * 0.28) + 0.1


def test_the_best_action_leads_and_each_shows_its_gain():
    shares = {t.LOADING: 0.96, t.FORWARD: 0.01, t.BACKWARD: 0.03}
    finding = loading(
        None, shares, 0, cores=range(2), setup=Setup(feed=Feed(("random",)))
    ).findings[0]
    assert finding.advice[0].startswith("Speed up the line at data.py:7")
    assert finding.actions[0].speedup.low > 2 * finding.actions[1].speedup.high
    assert all(" Gains " in each for each in wording.advice(finding))


def test_an_action_that_changes_training_says_so_and_yields_to_one_that_does_not():
    finding = finding_for("random", pipeline=reading(DECODING, RESIZE))
    (smaller,) = [each for each in finding.actions if each.effect == "training"]
    assert finding.actions[0] != smaller
    assert smaller.text.endswith(smaller.price)
    assert wording.action(smaller).startswith("(Changes training) Store smaller files")


def test_nothing_about_files_is_advised_for_a_method_that_is_only_named_transform():
    stack = (*t.LOADING, *t.stack("/work/audio.py:9:Spectrum.transform"))
    finding = loading(None, {stack: 0.8, t.FORWARD: 0.07, t.BACKWARD: 0.13}, 0).findings[0]
    assert not any("esize" in each or "crop" in each for each in finding.advice)


def test_a_producer_and_a_trainer_that_take_turns_are_to_overlap():
    waiting = t.in_loop(10, f"{t.PYTHON}/multiprocessing/queues.py:1:get")
    start = f"{t.PYTHON}/multiprocessing/process.py:1:_bootstrap"
    making = t.stack(start, "/work/run.py:3:produce")
    resting = t.stack(
        start, "/work/run.py:2:produce", f"{t.PYTHON}/multiprocessing/connection.py:1:recv"
    )
    ticks = t.job({waiting: 0.5, t.FORWARD: 0.2, t.BACKWARD: 0.3}, running=0.5)
    for at, tick in enumerate(ticks[1:], 1):
        helper = t.track(t.TRAINER + 1, at - 1, {making: 0.5, resting: 0.5})
        ticks[at] = replace(tick, tracks=(*tick.tracks, *helper))
    first = t.report_of(ticks).findings[0].actions[0]
    assert "take turns" in first.text
    assert first.speedup.low < 2 < first.speedup.high
