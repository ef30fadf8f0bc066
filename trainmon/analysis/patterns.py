"""Tables of the frames that torch and its frameworks show in each phase."""

import re
from functools import lru_cache
from typing import NamedTuple

from trainmon.origin import origin_of
from trainmon.records.report import Phase
from trainmon.records.tick import Frame, Stack


class Pattern(NamedTuple):
    """Line numbers change between versions, so a pattern has only a path and a bare name."""

    path: str
    """A piece of the file's path. Empty stands for any file outside torch and Python itself."""
    name: str = ".*"

    def matches(self, frame: Frame) -> bool:
        if self.path:
            in_file = self.path in frame.file
        else:
            in_file = origin_of(frame.file) in ("user", "library")
        return in_file and re.fullmatch(self.name, frame.name) is not None

    def found_in(self, stack: Stack) -> bool:
        return _found_in(self, stack)


@lru_cache(maxsize=16384)
def _found_in(pattern: Pattern, stack: Stack) -> bool:
    return any(map(pattern.matches, stack))


WORKER_LOOP = Pattern("torch/utils/data/_utils/worker.py", "_worker_loop")
FETCH = Pattern("torch/utils/data/_utils/fetch.py", "fetch")
AWAIT_WORKERS = Pattern("torch/utils/data/dataloader.py", "_try_get_data")
RESTART_WORKERS = Pattern("torch/utils/data/dataloader.py", "__iter__|_shutdown_workers")
RECEIVE_BATCH = Pattern("torch/multiprocessing/reductions.py")
LOADER = Pattern("torch/utils/data/dataloader.py")
MODULE_CALL = Pattern("torch/nn/modules/module.py", "_call_impl|_wrapped_call_impl")
AUTOGRAD = Pattern("torch/autograd/__init__.py", "backward|grad")
IMPORT = Pattern("importlib._bootstrap", "_find_and_load")
EVALUATION_BY_NAME = Pattern(
    "", r"_?(run_|do_)?(val|valid|validate|validation|eval|evaluate|evaluation|test)(_\w+)?"
)

OWNING: dict[Phase, tuple[Pattern, ...]] = {
    "validation": (
        Pattern("/loops/evaluation_loop.py"),
        Pattern("transformers/trainer.py", "evaluate|evaluation_loop|prediction_step"),
    ),
    "checkpoint": (
        Pattern("torch/serialization.py", "save"),
        Pattern("torch/distributed/checkpoint/"),
        Pattern("safetensors/", "save_file|save_model"),
        Pattern("", r"_?save_(checkpoint|ckpt|model|state|pretrained)"),
    ),
    "compile": (
        Pattern("torch/_dynamo/convert_frame.py", "_compile"),
        Pattern("torch/_inductor/compile_fx.py", "compile_fx.*"),
        Pattern("torch/_inductor/async_compile.py", "wait"),
        Pattern("torch/_inductor/", "autotune_to_one_config"),
    ),
    "data": (
        LOADER,
        Pattern("accelerate/data_loader.py"),
        Pattern("transformers/trainer.py", "get_batch_samples"),
    ),
    "logging": (
        Pattern("/logging/__init__.py"),
        Pattern("torch/utils/tensorboard/"),
        Pattern("-packages/tensorboardX/"),
        Pattern("-packages/wandb/", "log|_log"),
        Pattern("-packages/mlflow/", r"log_\w+"),
        Pattern("-packages/matplotlib/"),
        Pattern("-packages/tqdm/", "update|refresh|set_postfix|set_description|write"),
        Pattern("-packages/", "log_metrics"),
    ),
}
"""The outermost match owns all beneath it: a transform's `forward` is still data loading."""

INNERMOST: dict[Phase, tuple[Pattern, ...]] = {
    "communication": (
        Pattern("torch/distributed/distributed_c10d.py"),
        Pattern("torch/nn/parallel/distributed.py", "_sync_buffers"),
        Pattern("torch/nn/parallel/scatter_gather.py"),
        Pattern("torch/nn/parallel/replicate.py"),
    ),
    "backward": (
        AUTOGRAD,
        Pattern("torch/autograd/graph.py", "_engine_run_backward"),
        Pattern("", "backward"),
        Pattern("torch/_tensor.py", "backward"),
        Pattern("torch/tensor.py", "backward"),
    ),
    "optimizer": (
        Pattern("torch/optim/", "step|wrapper|zero_grad|update_parameters"),
        Pattern("torch/nn/utils/clip_grad.py"),
        Pattern("torch/nn/modules/module.py", "zero_grad"),
        Pattern("amp/grad_scaler.py", "step|unscale_|update"),
    ),
    "forward": (
        MODULE_CALL,
        Pattern("torch/nn/functional.py"),
        Pattern("", r"forward|training_step|criterion|(\w+_)?loss(es)?(_\w+)?"),
    ),
}
"""The innermost match wins: Lightning runs forward inside the optimizer's `step`."""

SYNCS = (
    Pattern("torch/cuda/", "synchronize"),
    Pattern("amp/grad_scaler.py", "_maybe_opt_step|<genexpr>|get_scale"),
    Pattern("torch/_tensor.py", "__format__|__bool__"),
    Pattern("torch/functional.py", "_unique_impl"),
    Pattern("torch/_tensor_str.py"),
)
"""The few syncs that have a Python frame. They count only as the innermost one."""

MODEL_PHASES: tuple[Phase, ...] = ("forward", "backward", "optimizer")


@lru_cache(maxsize=8192)
def callers_of(phase: Phase, stack: Stack) -> Stack:
    """The frames above the one that enters `phase`. Their loops drive it; those within do not."""
    rows = OWNING.get(phase) or INNERMOST[phase]
    entries = (i for i, frame in enumerate(stack) if any(row.matches(frame) for row in rows))
    return stack[: next(entries, len(stack))]
