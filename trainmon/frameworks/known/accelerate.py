"""Hugging Face's Accelerate."""

from trainmon.frameworks.counting import Numbers, Position
from trainmon.frameworks.dialect import Change, Dialect, Half
from trainmon.frameworks.framework import Framework
from trainmon.frameworks.pattern import Pattern

_COPIES = Pattern("accelerate/utils/operations.py", "send_to_device")


class AccelerateDialect(Dialect):
    def copy_without_waiting(self, is_pinned: bool | None) -> Change | None:
        if not self.runs(_COPIES):
            return super().copy_without_waiting(is_pinned)
        return Change(
            {"non_blocking": True},
            "Accelerator",
            words="give the Accelerator a DataLoaderConfiguration(non_blocking=True)",
            also=None if is_pinned else "Give the DataLoader pin_memory=True too.",
        )

    def mixed_precision(self, dtype: Half, is_fused: bool) -> Change | None:
        return Change({"mixed_precision": "bf16" if dtype == "bfloat16" else "fp16"}, "Accelerator")


def _position(number: Numbers, _wrapped: object) -> Position | None:
    """Its loader fetches one batch ahead, so the wrapped one has come further."""
    done = number("batch_index")
    return None if done is None else Position(done + 1)


def _shard_length(number: Numbers, whole: int) -> int:
    ranks = number("self.num_processes")
    if not ranks or number("self.split_batches"):
        return whole
    return (whole + (0 if number("self.drop_last") else ranks - 1)) // ranks


def _batch_size(number: Numbers, size: int) -> int:
    return size // (number("num_processes") or 1) if number("split_batches") else size


FRAMEWORK = Framework(
    name="Accelerate",
    phases={
        "checkpoint": (Pattern("accelerate/accelerator.py", "save_state|save_model"),),
        "data": (Pattern("accelerate/data_loader.py"),),
        "transfer": (_COPIES,),
        "backward": (Pattern("accelerate/accelerator.py", "backward"),),
        "optimizer": (Pattern("accelerate/optimizer.py"),),
    },
    dialect=AccelerateDialect,
    in_use=(Pattern("accelerate/"),),
    calls=("Accelerator",),
    launchers=("accelerate", "accelerate-launch", "accelerate.commands.launch"),
    generators={"accelerate/data_loader.py": _position},
    samplers={"accelerate/data_loader.py": _shard_length},
    batch_size=_batch_size,
)
