"""Single landmarks in a stack. The phases' own frames are in frameworks/."""

from trainmon.frameworks.catalogue import INNERMOST, OWNING
from trainmon.frameworks.pattern import Pattern, first_match
from trainmon.schema.report import Phase
from trainmon.schema.samples import Frame, Stack

# torchdata's StatefulDataLoader is a copy of torch's.
_LOADERS = "torch/utils/data/dataloader.py", "torchdata/stateful_dataloader/stateful_dataloader.py"
_WORKERS = "torch/utils/data/_utils/worker.py", "torchdata/stateful_dataloader/worker.py"
WORKER_LOOP = Pattern(_WORKERS, "_worker_loop")
FETCH = Pattern("torch/utils/data/_utils/fetch.py", "fetch")
AWAIT_WORKERS = Pattern(_LOADERS, "_try_get_data")
LOADER = Pattern(_LOADERS)
_TURNOVER = (
    Pattern(_LOADERS, "_shutdown_workers"),
    Pattern("torch/utils/data/dataloader.py", r"_MultiProcessingDataLoaderIter\.__init__"),
    Pattern("multiprocessing/process.py", "start"),
)
MODULE_CALL = Pattern("torch/nn/modules/module.py", "_call_impl|_wrapped_call_impl")
AUTOGRAD = Pattern("torch/autograd/__init__.py", "backward|grad")
VALIDATION_PASS = Frame("<trainmon>", 0, "validation pass")
"""Put before the stacks of a pass that only its time tells from training."""
PARALLEL_APPLY = Pattern("torch/nn/parallel/parallel_apply.py", "parallel_apply")
REPLICATION = Pattern("torch/nn/parallel/")
IMPORT = Pattern("importlib/_bootstrap", "_find_and_load")
QUEUE_GET = (Pattern("queue.py", "get"), Pattern("multiprocessing/queues.py", "get"))
RENDEZVOUS = (
    Pattern("torch/distributed/rendezvous.py"),
    Pattern("torch/distributed/distributed_c10d.py", "init_process_group|new_group"),
)

WAITS = (
    Pattern("threading.py", "wait|join|_wait_for_tstate_lock|acquire"),
    Pattern("selectors.py", "select"),
    Pattern("multiprocessing/synchronize.py"),
    Pattern("concurrent/futures/thread.py", "_worker"),
)
"""As the innermost frame, these sleep until another thread or process acts."""

SCALER_SYNCS = (
    Pattern(
        ("torch/amp/grad_scaler.py", "torch/cuda/amp/grad_scaler.py"),
        "_maybe_opt_step|<genexpr>|get_scale",
    ),
)
SYNCHRONIZE = Pattern(("torch/cuda/", "torch/accelerator/"), "synchronize")
DISTRIBUTION_CHECKS = Pattern("torch/distributions/distribution.py", "__init__|_validate_sample")
NORMAL_SAMPLE = Pattern("torch/distributions/normal.py", "sample")  # It checks the scale's sign.
CAUSAL_MASK_CHECK = Pattern("torch/nn/modules/transformer.py", "_detect_is_causal_mask")
SYNCS = (
    SYNCHRONIZE,
    *SCALER_SYNCS,
    DISTRIBUTION_CHECKS,
    NORMAL_SAMPLE,
    CAUSAL_MASK_CHECK,
    Pattern("torch/_tensor.py", "__format__|__bool__|__contains__"),
    Pattern("torch/functional.py", "_unique_impl"),
    Pattern("torch/_tensor_str.py"),
    Pattern("torch/utils/tensorboard/_convert_np.py"),
)
"""torch's functions that do little but wait. They count only as the innermost frame."""

MODEL_PHASES: tuple[Phase, ...] = ("forward", "backward", "optimizer")
BETWEEN_STEPS: tuple[Phase, ...] = (
    "data",
    "checkpoint",
    "validation",
    "logging",
    "compile",
    "rollout",
)


def callers_of(phase: Phase, stack: Stack) -> Stack:
    """The frames above the one that enters `phase`. Their loops drive it; those within do not."""
    return stack[: first_match(OWNING.get(phase) or INNERMOST[phase], stack)]


def is_recomputing(stack: Stack) -> bool:
    """In the second forward pass that activation checkpointing runs within backward."""
    return Pattern("torch/utils/checkpoint.py", "recompute_fn").found_in(stack) or (
        Pattern("torch/utils/checkpoint.py", "backward").found_in(stack)
        and not any(map(AUTOGRAD.matches, stack[-2:]))
    )


def above_model(stack: Stack) -> Stack:
    """The frames that call the model or the loader, without the code of either."""
    return stack[: first_match((MODULE_CALL, *OWNING["data"]), stack)]


def turns_workers_over(stack: Stack) -> bool:
    return LOADER.found_in(stack) and first_match(_TURNOVER, stack) is not None


def is_waiting(stack: Stack) -> bool:
    return first_match(WAITS, stack[-1:]) is not None
