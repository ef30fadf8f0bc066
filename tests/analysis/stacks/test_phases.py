import inspect
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import ticks as t
from tests.support.ticks import in_loop, job, report_of, stack
from trainmon.analysis.stacks.code import Code, callee
from trainmon.analysis.stacks.evidence import evidence_of
from trainmon.analysis.stacks.phases import Classifier
from trainmon.schema.tick import SourceLine

LIBRARY = "/env/lib/python3.11/site-packages"
DEEPSPEED = f"{LIBRARY}/deepspeed/runtime/engine.py"
YOLO = f"{LIBRARY}/ultralytics/engine/trainer.py"
ZERO = f"{LIBRARY}/deepspeed/runtime/zero/partition_parameters.py"
NVTX = f"{LIBRARY}/deepspeed/utils/nvtx.py"
MM = f"{LIBRARY}/mmengine"
STEP = "torch/optim/adam.py:1:Adam.step"


def phase_of(sample, *others, lines=()):
    classifier = Classifier()
    classifier.add_lines(lines)
    return classifier.reader_for(dict.fromkeys((sample, *others), 1.0)).phase(sample, True)


@pytest.mark.parametrize(
    ("frames", "phase"),
    [
        ((STEP,), "optimizer"),
        ((STEP, f"{LIBRARY}/lightning/closure.py:1:closure", t.CALL), "forward"),
        (("torch/_tensor.py:1:Tensor.backward",), "backward"),
        (("torch/tensor.py:1:backward",), "backward"),
        ((t.NEXT, t.FETCH, t.CALL, "/work/data.py:1:Flip.forward"), "data"),
        (("/work/run.py:5:validate", t.NEXT), "validation"),
        (("/work/run.py:5:evaluate", "torch/serialization.py:1:save"), "checkpoint"),
        ((t.NEXT, t.FETCH, "/work/data.py:3:val_transform"), "data"),
        (("/work/run.py:5:value_head", t.CALL), "forward"),
        (("torch/distributed/distributed_c10d.py:1:all_reduce",), "communication"),
        (("torch/distributed/pipelining/schedules.py:1:_wait_batch_p2p",), "communication"),
        ((STEP, "torch/distributed/optim/zero.py:1:Zero._sync_params"), "communication"),
        ((t.CALL, "torch/distributed/fsdp/_group.py:1:wait_for_unshard"), "communication"),
        ((t.CALL, "torch/_dynamo/convert_frame.py:1:_compile", t.CALL), "compile"),
        (("torch/_dynamo/eval_frame.py:1:compile_wrapper", t.CALL), "forward"),
        ((f"{LIBRARY}/tqdm/std.py:1:tqdm.__iter__", t.NEXT), "data"),
        ((f"{LIBRARY}/tqdm/std.py:1:tqdm.set_postfix",), "logging"),
        ((t.CALL, "torch/cuda/__init__.py:1:synchronize"), "sync"),
        (("torch/optim/adam.py:1:Adam.__init__",), "other"),
        ((t.CALL, "/work/net.py:3:_validate_input", t.CALL), "forward"),
        (("/work/run.py:5:validate_config",), "other"),
        (("/work/run.py:5:log_prob",), "other"),
        (("/work/run.py:5:log_gradients",), "logging"),
        (("/work/run.py:5:Tracker.log",), "logging"),
        ((t.CALL, "/work/net.py:5:log"), "forward"),
        (("/work/run.py:5:upload_checkpoint",), "checkpoint"),
        (("/work/run.py:5:load_checkpoint",), "other"),
        (("/work/util.py:5:log_steps", t.NEXT), "data"),
        (("torch/utils/tensorboard/_convert_np.py:1:_prepare_pytorch",), "sync"),
        ((t.NEXT, t.FETCH, "torch/serialization.py:1:save"), "data"),
        ((f"{DEEPSPEED}:1:backward",), "backward"),
        ((f"{DEEPSPEED}:1:backward", f"{DEEPSPEED}:2:allreduce_gradients"), "communication"),
        ((t.CALL, f"{ZERO}:1:AllGatherHandle.wait", f"{NVTX}:1:wrapped_fn"), "communication"),
        ((f"{DEEPSPEED}:1:step", f"{DEEPSPEED}:2:_take_model_step"), "optimizer"),
        ((f"{DEEPSPEED}:1:step", f"{DEEPSPEED}:2:_write_monitor"), "logging"),
        ((f"{DEEPSPEED}:1:save_checkpoint",), "checkpoint"),
        ((f"{YOLO}:1:_do_train", f"{YOLO}:2:optimizer_step"), "optimizer"),
        ((f"{YOLO}:1:_do_train", f"{YOLO}:2:validate"), "validation"),
        ((f"{YOLO}:1:_do_train", f"{YOLO}:2:save_metrics"), "logging"),
        ((f"{YOLO}:1:_do_train", f"{YOLO}:2:save_model"), "checkpoint"),
        ((f"{MM}/runner/loops.py:1:EpochBasedTrainLoop.run_iter", t.CALL), "forward"),
        ((f"{MM}/runner/loops.py:1:ValLoop.run", t.NEXT), "validation"),
        ((f"{MM}/runner/loops.py:1:run_iter", f"{MM}/model/m.py:1:val_step", t.CALL), "validation"),
        ((f"{MM}/hooks/logger_hook.py:1:after_train_iter",), "logging"),
        ((f"{LIBRARY}/webdataset/pipeline.py:1:iterator",), "data"),
        ((f"{LIBRARY}/nvidia/dali/plugin/pytorch/__init__.py:1:__next__",), "data"),
        ((f"{LIBRARY}/ray/data/iterator.py:1:_create_iterator",), "data"),
        ((f"{t.PYTHON}/queue.py:1:get", f"{t.PYTHON}/threading.py:1:wait"), "data"),
        (("/work/ray/data/augment.py:1:flip",), "other"),
        (("/work/queue.py:1:get",), "other"),
        (("/work/pytorch/optim/sgd.py:1:step",), "other"),
        ((f"{LIBRARY}/torchvision/datasets/folder.py:1:iter",), "other"),
        (("/src/transformers/src/transformers/trainer.py:1:evaluate",), "validation"),
    ],
)
def test_frames_give_their_phase(frames, phase):
    sample = in_loop(20, *frames)
    assert phase_of(sample, in_loop(20, "/work/run.py:6:validate", t.CALL), t.BACKWARD) == phase


def test_a_wait_for_a_handle_within_the_model_is_communication():
    lines = [SourceLine("/work/net.py", 5, "work.wait()", "await", ".wait()")]
    assert phase_of(t.FORWARD, lines=lines) == "communication"


def test_a_function_that_reaches_backward_is_not_validation_whatever_its_name():
    forward = in_loop(20, "/work/run.py:5:test_run", t.CALL)
    backward = in_loop(20, "/work/run.py:6:test_run", "torch/_tensor.py:1:backward")
    assert phase_of(forward, backward) == "forward"


@pytest.mark.parametrize(
    ("name", "aside"),
    [("log_weights", "logging"), ("evaluate_actions", "validation"), ("save_model", "checkpoint")],
)
def test_a_name_counts_only_for_code_that_does_not_feed_backward(name, aside):
    in_model = in_loop(11, f"/work/run.py:5:{name}", t.CALL)
    on_its_own = in_loop(11, f"/work/run.py:6:{name}")
    for flow, phase in (("backward", "forward"), ("aside", aside)):
        lines = [SourceLine("/work/run.py", 11, "", flow=flow)]
        lines += [SourceLine("/work/run.py", line, "", flow="result") for line in (5, 6)]
        assert phase_of(in_model, t.BACKWARD, lines=lines) == phase
        assert phase_of(on_its_own, in_model, t.BACKWARD, lines=lines) == phase


def test_a_stack_is_classified_once(monkeypatch):
    looked_at = []

    def counting(stack, code):
        looked_at.append(stack)
        return evidence_of(stack, code)

    monkeypatch.setattr(inspect.getmodule(Classifier), "evidence_of", counting)
    assert len(list(t.live_reports(job(t.STARVED, seconds=60, samples=20)))) == 61
    assert Counter(looked_at) == Counter(t.STARVED.keys())


def test_torn_and_failed_samples_count_as_running_python():
    torn = stack("/work/net.py:5:forward")
    ticks = job({t.FORWARD: 0.3, torn: 0.1, t.BACKWARD: 0.5}, gil={t.FORWARD: 0.4}, failed=10)
    assert report_of(ticks).phases == {"forward": 0.5, "backward": 0.5}


@given(st.lists(st.integers(1, 100), min_size=5, max_size=5))
def test_phases_add_up_to_one(weights):
    stacks = (t.WAITING, t.FORWARD, t.BACKWARD, t.SYNC, t.OTHER)
    shares = {each: weight / sum(weights) for each, weight in zip(stacks, weights, strict=True)}
    phases = report_of(job(shares, seconds=3, samples=97, gpus=(t.gpu(0.5),))).phases
    assert sum(phases.values()) == pytest.approx(1, abs=1e-9)


def test_the_site_is_the_users_innermost_line_or_else_a_librarys():
    frames = (f"{LIBRARY}/mine/data.py:2:load", f"{LIBRARY}/PIL/Image.py:3:resize", t.CALL)
    assert Code([]).site(stack("/work/a.py:1:f", *frames)).line == 1
    assert Code([]).site(stack("/env/bin/fit:9:<module>", *frames)).line == 2
    assert Code([], f"{LIBRARY}/mine").site(stack("/work/a.py:1:f", *frames)).line == 2
    assert Code([]).site(stack("<ipython-input-3-ab>:4:f", *frames)).line == 4


def test_the_callee_is_the_transform_not_its_wrappers():
    path = f"{LIBRARY}/torchvision/transforms"
    frames = in_loop(
        20,
        f"{path}/transforms.py:1:Compose.__call__",
        "torch/nn/modules/module.py:1:Module._call_impl",
        f"{path}/transforms.py:2:ColorJitter.forward",
        f"{path}/functional.py:3:adjust_hue",
    )
    assert callee(frames, frames[1]) == "ColorJitter"


def test_torchs_dispatcher_is_no_callee():
    waits = "torch/distributed/_functional_collectives.py:1:wait_tensor"
    frames = in_loop(20, waits, "torch/_ops.py:1:OpOverloadPacket.__call__")
    assert callee(frames, frames[1]) == "wait_tensor"
