"""A pause is made rarer by the setting or the line that really schedules it."""

import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.insides import LIGHTNING, TRANSFORMERS, installed
from trainmon.schema.pace import Loader
from trainmon.schema.progress import CounterReading, LoopCounter, Progress
from trainmon.schema.samples import Frame
from trainmon.schema.setup import Interval, Option, Setup
from trainmon.schema.tick import SourceLine

MODEL = t.stack(t.CALL, "/work/net.py:5:forward")
OWN = t.in_loop(14, "/work/run.py:70:evaluate")
GUARD = Interval(Frame("/work/run.py", 13, "fit"), (14, 14), 14, count=5000)
EPOCH = 42
TIMES = 9  # That brings 30% of the time down to 5%.


def pausing(stack, setup, above=()):
    """For 1.2 s in each 4, and so every 14 steps."""

    def stack_at(time):
        found = stack if time >= 1 and (time - 1) % 4 < 1.2 else t.training(time)
        return found if found is stack else (found[0], *above, *found[1:])

    def progress(time):
        step = int(t.STEP_RATE * time) % EPOCH
        counter = LoopCounter(
            "/work/run.py", "fit", "", step, 10, "iterator", EPOCH, loader=Loader(8)
        )
        return Progress((CounterReading(time, (replace(counter, learns=True),)),))

    ticks = t.scripted(stack_at, 13, rate=50, setup=setup)
    return t.report_of([replace(e, progress=progress(e.time)) for e in ticks]).findings[0]


def in_framework(trainer, pause, **options):
    stack = (t.FORWARD[0], installed(*trainer), installed(*pause))
    stack += MODEL if "sav" not in pause[1] else ()
    return pausing(stack, Setup(options), (installed(*trainer),)).actions[0]


def by_own_line(interval=GUARD, **fields):
    return pausing((*OWN, *MODEL), Setup(intervals=(interval,), **fields)).actions[0]


def test_a_plain_loops_flag_is_multiplied():
    action = by_own_line(replace(GUARD, option=Option("--eval-every", 14)))
    assert (action.settings, action.times) == ({"--eval-every": 14 * TIMES}, TIMES)
    assert (action.location.line, action.effect) == (13, "none")
    assert action.speedup.low < 1 / (0.7 + 0.3 / TIMES) < action.speedup.high


def test_an_interval_is_not_made_longer_than_a_counter_that_may_restart():
    action = by_own_line(replace(GUARD, option=Option("--eval-every", 14), count=20))
    assert (action.settings, "runs on across epochs" in action.text) == (None, True)


def test_what_counts_validations_makes_it_a_change_to_training():
    action = by_own_line(counts_validations="ReduceLROnPlateau")
    assert (action.effect, "ReduceLROnPlateau" in action.text) == ("training", True)


EVALUATE, SAVE = (TRANSFORMERS[0], "evaluate"), (TRANSFORMERS[0], "_save_checkpoint")
BY_STEPS = {"eval_strategy": "steps", "eval_steps": 14, "save_strategy": "steps", "save_steps": 140}
BY_EPOCH = {"eval_strategy": "epoch", "eval_steps": 500, "save_strategy": "epoch"}
BEST = {"load_best_model_at_end": True}


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        (BY_STEPS, {"eval_steps": 126}),
        (BY_STEPS | BEST, {"eval_steps": 126, "save_steps": 252}),
        (BY_EPOCH, {"eval_steps": EPOCH * TIMES, "eval_strategy": "steps"}),
        (
            BY_EPOCH | BEST,
            dict.fromkeys(["eval_steps", "save_steps"], EPOCH * TIMES)
            | dict.fromkeys(["eval_strategy", "save_strategy"], "steps"),
        ),
        ({}, None),
    ],
)
def test_the_trainers_intervals_change_together(options, settings):
    action = in_framework(TRANSFORMERS, EVALUATE, **options)
    assert action.settings == settings
    if settings:
        assert action.saved_settings == {k: v for k, v in settings.items() if k.endswith("_steps")}
        assert "trainer_state.json" in action.text


def test_saving_by_steps_takes_the_evaluation_along_if_the_best_model_is_loaded():
    settings = in_framework(TRANSFORMERS, SAVE, **BY_EPOCH | BEST).settings
    assert (settings["eval_strategy"], settings["save_strategy"]) == ("steps", "steps")
    assert (settings["eval_steps"], settings["save_steps"] % EPOCH) == (EPOCH, 0)


def test_early_stoppings_patience_is_given_anew():
    action = in_framework(TRANSFORMERS, EVALUATE, **BY_STEPS, early_stopping_patience=18)
    assert (action.effect, "from 18 to 2" in action.text) == ("training", True)


@pytest.mark.parametrize(
    ("interval", "batches", "epochs", "settings"),
    [
        (1.0, EPOCH, 1, {"check_val_every_n_epoch": TIMES}),
        (14, 14, 1, {"val_check_interval": 126, "check_val_every_n_epoch": None}),
        (0.34, 14, 1, {"val_check_interval": 126, "check_val_every_n_epoch": None}),
        (14, 14, None, {"val_check_interval": 126}),
    ],
)
def test_lightning_is_given_an_interval_that_it_takes(interval, batches, epochs, settings):
    options = {"val_check_interval": interval, "val_check_batch": batches}
    validating = "lightning/pytorch/loops/evaluation_loop.py", "run"
    action = in_framework(LIGHTNING, validating, **options, check_val_every_n_epoch=epochs)
    assert action.settings == settings


def test_mmengines_interval_keeps_its_unit():
    runner, validating = (
        ("mmengine/runner/runner.py", "train"),
        ("mmengine/runner/loops.py", "ValLoop.run"),
    )
    assert in_framework(runner, validating, val_interval=1).settings == {"val_interval": TIMES}


def test_a_frameworks_setting_is_not_given_for_a_callback_of_the_users():
    loop = installed(*TRANSFORMERS)
    stack = (
        t.FORWARD[0],
        loop,
        Frame("/work/run.py", 30, "on_step_end"),
        installed(*EVALUATE),
        *MODEL,
    )
    assert pausing(stack, Setup(BY_STEPS), (loop,)).actions[0].settings is None


def syncing(stack, above=None, card="NVIDIA A100", lines=t.LINES):
    shares = {stack: 0.65, t.FORWARD: 0.25, t.BACKWARD: 0.1}
    shares = {(each[0], *(above or ()), *each[1:]): share for each, share in shares.items()}
    gpus = (replace(t.gpu(0.75), name=card),)
    finding = t.report_of(t.job(shares, gpus=gpus, lines=lines)).findings[0]
    assert finding.kind == "sync_point"
    return finding.actions


def test_the_trainers_check_for_nan_has_a_switch():
    check = installed(TRANSFORMERS[0], "_run_epoch")
    lines = (*t.LINES, SourceLine(check.file, 1, "...", "sync", "if on a tensor"))
    (action,) = syncing((t.FORWARD[0], check), (installed(*TRANSFORMERS),), lines=lines)
    assert action.settings == {"logging_nan_inf_filter": False}


@pytest.mark.parametrize(("card", "words"), [("NVIDIA A100", "bfloat16"), ("Tesla T4", "fused")])
def test_a_gradient_scalers_wait_is_no_line_to_rewrite(card, words):
    (action,) = syncing(t.in_loop(14, "torch/amp/grad_scaler.py:1:_maybe_opt_step"), card=card)
    assert (words in action.text, action.effect) == (True, "numerics")


def test_a_file_that_is_written_anew_each_time_is_to_be_appended_to():
    writing = t.in_loop(14, "/work/run.py:17:flush", f"{t.PYTHON}/csv.py:1:writerows")
    lines = (*t.LINES, SourceLine("/work/run.py", 17, "...", "write", ".writerows()"))
    shares = {writing: 0.6, t.FORWARD: 0.15, t.BACKWARD: 0.25}
    (finding,) = t.report_of(t.job(shares, gil={writing: 0.6}, lines=lines)).findings
    assert finding.advice == [
        "Write less at run.py:17: append only what is new, or write less often."
    ]
