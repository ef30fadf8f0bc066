import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.insides import LIGHTNING, TRANSFORMERS, under
from tests.support.ticks import job, kinds, report_of
from trainmon.schema.model import BatchTensor, Settings
from trainmon.schema.model_reading import ModelReading, Padding, PartLooks, Tokens
from trainmon.schema.progress import Loop, LoopCounter
from trainmon.schema.setup import Setup
from trainmon.schema.tick import Runtime, SourceLine

UPDATE = t.in_loop(14, "torch/optim/optimizer.py:1:wrapper", "torch/optim/adam.py:1:step")
CLIPPING = t.in_loop(14, "torch/nn/utils/clip_grad.py:1:clip_grad_norm_")
AGAIN = t.in_loop(
    12, "torch/_tensor.py:1:backward", "torch/utils/checkpoint.py:1:recompute_fn", t.CALL
)
UPDATING = {UPDATE: 0.7, t.FORWARD: 0.1, t.BACKWARD: 0.2}
PLAIN = Settings(
    precision="float32",
    tf32=False,
    compiled=False,
    attention="eager",
    optimizer="AdamW",
    optimizer_implementation="loop",
    cudnn_benchmark=False,
    deterministic=False,
)
TUNED = Settings(
    precision="mixed",
    tf32=True,
    compiled=True,
    attention="sdpa",
    optimizer="AdamW",
    optimizer_implementation="fused",
    cudnn_benchmark=True,
    deterministic=False,
)
MODEL = ModelReading(
    name="Net",
    parameters=1000,
    trainable_parameters=1000,
    dtype="float32",
    device="cpu",
    traits=("convolutions", "sequences", "sdpa"),
    looks=200,
    parts=(PartLooks("body", "Sequential", 150), PartLooks("head", "Linear", 40)),
    inputs=(BatchTensor("input_ids", (8, 100), "int64", "cpu"),),
    fixed_shapes=True,
    settings=PLAIN,
    can_fuse=True,
)


def on_cpu(shares=t.COMPUTING, torch="2.13.0", options=None, trainer=TRANSFORMERS, **fields):
    """With `options`, a framework runs the loop."""
    runtime, setup = Runtime(True, False, False, torch_version=torch), Setup(options or {})
    shares = under(trainer, shares) if options else shares
    return report_of(job(shares, model=replace(MODEL, **fields), runtime=runtime, setup=setup))


def on_gpu(shares=t.COMPUTING, load=0.98, card="NVIDIA A100-SXM4-80GB", **fields):
    gpus = (replace(t.gpu(load), name=card),)
    return report_of(job(shares, model=replace(MODEL, device="cuda", **fields), gpus=gpus))


def padded(share, beyond=0.0, computed=1.0, batches=50):
    return Tokens(
        800 * (1 - share), (100, 100), Padding(share, 0.2, batches, beyond, computed, "mask")
    )


def offered(report):
    return [each.kind for each in report.opportunities]


def test_parts_get_their_milliseconds_from_the_step():
    report = on_cpu(tokens=padded(0.1))
    body = report.model.parts[0]
    assert (body.name, body.share) == ("body", 0.75)
    assert body.ms_per_step == pytest.approx(0.75 * 0.35 * 200, rel=0.02)
    assert report.steps.tokens_per_second == pytest.approx(720 * t.STEP_RATE)
    assert (report.model.time_is, on_gpu().model.time_is) == ("computing", "launching or waiting")


@pytest.mark.parametrize(
    ("options", "beyond", "setting", "value"),
    [
        ({}, 0.0, None, None),
        ({"group_by_length": False}, 0.0, "group_by_length", True),
        ({"train_sampling_strategy": "random"}, 0.0, "train_sampling_strategy", "group_by_length"),
        ({"train_sampling_strategy": "group_by_length"}, 0.0, None, None),
        ({"group_by_length": False}, 0.7, "padding", "longest"),
    ],
)
def test_padding_names_the_programs_own_setting(options, beyond, setting, value):
    (finding,) = on_cpu(tokens=padded(0.75, beyond), options=options).findings
    assert finding.kind == "padding"
    assert (finding.actions[0].setting, finding.actions[0].value) == (setting, value)


@pytest.mark.parametrize(
    ("tokens", "expected"),
    [
        (padded(0.12, batches=200), ["padding"]),
        (padded(0.8, computed=0.05), []),
        (padded(0.05), []),
    ],
    ids=["some", "pooled at once", "little"],
)
def test_padding_that_is_no_finding(tokens, expected):
    report = on_cpu(tokens=tokens)
    assert (report.verdict, offered(report)) == ("healthy", expected)


def test_padding_is_a_finding_once_enough_batches_show_it():
    assert on_cpu(tokens=padded(0.3)).verdict == "padding"
    assert on_cpu(tokens=padded(0.3, batches=2)).verdict == "unknown"


def test_an_unfused_update_that_takes_most_of_the_step():
    (finding,) = on_cpu(UPDATING).findings
    assert (finding.kind, finding.location.line) == ("slow_optimizer", 14)
    assert (finding.actions[0].setting, finding.actions[0].value) == ("fused", True)
    (finding,) = on_cpu(UPDATING, options={"optim": "adamw_torch"}).findings
    assert (finding.actions[0].setting, finding.actions[0].value) == ("optim", "adamw_torch_fused")


def test_fusing_says_what_resuming_takes():
    action = on_cpu(UPDATING).findings[0].actions[0]
    assert action.saved_settings == {"fused": True, "foreach": None}
    assert (action.effect, "To resume" in action.text) == ("numerics", True)


@pytest.mark.parametrize(
    ("precision", "clipping", "advised"),
    [("16-mixed", 1.0, False), ("bf16-mixed", 1, False), ("16-mixed", None, True), ("32", 1, True)],
)
def test_lightning_cannot_clip_a_fused_optimizer_in_mixed_precision(precision, clipping, advised):
    options = {"precision": precision, "gradient_clip_val": clipping}
    report = on_cpu(UPDATING, options=options, trainer=LIGHTNING)
    assert ("slow_optimizer" in kinds(report)) == advised


def test_a_complex_parameter_cannot_be_fused():
    report = on_cpu(UPDATING, traits=("complex",))
    assert (kinds(report), offered(report)) == ([], [])


@pytest.mark.parametrize(
    ("traits", "effect"), [((), "numerics"), (("batch statistics",), "training")]
)
def test_a_loop_over_single_items_is_to_be_batched(traits, effect):
    loops = (Loop(10, ("step",)), Loop(15, itemwise=True))
    lines = (*t.LINES, SourceLine("/work/run.py", 16, "...", loops=loops))
    one = t.in_loop(16, t.CALL, "/work/net.py:5:forward")
    shares, model = {one: 0.6, t.BACKWARD: 0.4}, replace(MODEL, traits=traits)
    (finding,) = report_of(job(shares, gil={one: 0.2}, lines=lines, model=model)).findings
    assert (finding.kind, finding.actions[0].effect) == ("host_bound", effect)
    assert finding.advice[0].startswith("Batch the loop at run.py:15")
    assert kinds(report_of(job(shares, gil={one: 0.02}, lines=lines, model=model))) == []


@pytest.mark.parametrize(
    "fields",
    [
        {"settings": TUNED},
        {"settings": Settings()},
        {"can_fuse": False},
        {"traits": ("sparse",)},
        {"torch": "2.1.0"},
        {"shares": {CLIPPING: 0.7, t.FORWARD: 0.1, t.BACKWARD: 0.2}},
    ],
)
def test_fusing_is_not_advised_where_it_is_on_unknown_or_no_help(fields):
    report = on_cpu(**{"shares": UPDATING, **fields})
    assert (kinds(report), offered(report)) == ([], [])


def test_a_smaller_update_is_only_an_opportunity():
    report = on_cpu({UPDATE: 0.1, t.FORWARD: 0.35, t.BACKWARD: 0.55})
    assert (report.verdict, offered(report)) == ("healthy", ["fused_optimizer"])


def test_an_updates_host_time_is_free_beside_a_busy_gpu():
    assert on_gpu(UPDATING).verdict == "healthy"
    assert on_gpu(UPDATING, load=0.2).verdict == "slow_optimizer"


def test_recomputation_is_not_forward():
    report = on_cpu({t.FORWARD: 0.25, AGAIN: 0.25, t.BACKWARD: 0.5})
    assert report.phases == {"forward": 0.25, "backward": 0.75}


@pytest.mark.parametrize(("available", "expected"), [(1 << 35, ["recomputation"]), (1 << 20, [])])
def test_recomputation_is_offered_with_memory_to_spare(available, expected):
    model = replace(MODEL, settings=replace(TUNED, activation_checkpointing=True))
    ticks = [
        replace(
            tick,
            host=replace(tick.host, memory_available=available, memory_total=available + (1 << 30)),
        )
        for tick in job({t.FORWARD: 0.25, AGAIN: 0.25, t.BACKWARD: 0.5}, model=model)
    ]
    assert offered(report_of(ticks)) == expected


def test_a_busy_gpu_in_full_precision():
    expected = ["mixed_precision", "tf32", "attention", "cudnn_benchmark", "fused_optimizer"]
    assert offered(on_gpu()) == expected


@pytest.mark.parametrize("settings", [TUNED, Settings()])
def test_nothing_is_offered_that_is_on_or_was_not_read(settings):
    assert offered(on_gpu(settings=settings)) == []


@pytest.mark.parametrize(
    ("card", "value", "tf32"),
    [
        ("NVIDIA H100 80GB HBM3", "bfloat16", True),
        ("NVIDIA GeForce RTX 4090", "bfloat16", True),
        ("Tesla T4", "float16", False),
        ("Quadro RTX 5000", "float16", False),
        ("Tesla P100-PCIE-16GB", None, False),
    ],
)
def test_precision_is_advised_as_the_card_has_it(card, value, tf32):
    values = {each.kind: each.value for each in on_gpu(card=card).opportunities}
    assert (values.get("mixed_precision"), "tf32" in values) == (value, tf32)


def test_compiling_is_offered_only_while_the_gpu_waits_for_launches():
    settings = replace(TUNED, compiled=False)
    assert offered(on_gpu(settings=settings)) == []
    assert offered(on_gpu(load=0.85, settings=settings)) == ["compile"]


def test_deterministic_mode_rules_out_the_benchmark():
    settings = replace(TUNED, deterministic=True, cudnn_benchmark=False)
    assert offered(on_gpu(settings=settings)) == ["deterministic"]


def test_one_thread_beside_idle_cores():
    (offer,) = on_cpu(settings=replace(TUNED, threads=1)).opportunities
    assert (offer.setting, offer.value) == ("torch.set_num_threads", 4)


def test_healthy_says_what_it_did_not_check():
    assert report_of(job(t.COMPUTING)).summary.count("padding, the model's settings, and") == 1
    assert on_cpu().summary.endswith("batch size, and rarer pauses such as validation.")


@pytest.mark.parametrize(("updates", "said"), [(2500, True), (5000, False), (90_000, False)])
def test_a_healthy_job_that_is_behind_for_its_age_says_so(updates, said):
    def with_an_optimizer(tick):
        (reading,) = tick.progress.counters
        count = LoopCounter("", "", "state", updates + 5 * int(tick.time), kind="optimizer")
        reading = replace(reading, counters=(*reading.counters, count))
        return replace(tick, progress=replace(tick.progress, counters=(reading,)))

    summary = report_of(list(map(with_an_optimizer, job(t.COMPUTING)))).summary
    assert ("2,550 updates leave 50% of its" in summary, "unexplained" in summary) == (said, said)


def test_a_layout_that_did_not_check_out_gives_a_note():
    report = on_cpu(parameters=None, unreadable=("tensors",))
    assert report.model.parameters is None
    assert any("could not be read" in note for note in report.notes)
