"""How a change is typed. These are plain PyTorch's words, and a framework overrides its own."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from trainmon.frameworks.pattern import Pattern
from trainmon.schema.report import Effect, Value
from trainmon.schema.samples import Stack
from trainmon.schema.setup import Scalar

Pause = Literal["validation", "checkpoint", "logging"]
Half = Literal["bfloat16", "float16"]
FUSED = {"fused": True, "foreach": None}
"""What an optimizer's saved `param_groups` must hold, or loading them undoes `fused=True`."""
FUSED_ON_RESUMING = (
    "To resume, first put fused=True and foreach=None into the optimizer's saved param_groups."
)
_MOST_WORKERS_A_CORE = 4  # For those that mostly wait for storage. Each costs memory.


@dataclass(frozen=True)
class Change:
    """What to type. Without `settings` it takes an edit of the code, which `words` describe."""

    settings: Mapping[str, Value] = field(default_factory=dict)
    """All that must change together in one call. The first is the one that matters."""
    call: str | None = None
    """The class that takes them, or several with `|` between, for the line that builds it."""
    words: str | None = None
    """In place of "set a=1 and b=2": an imperative, in lower case and with no full stop."""
    condition: str | None = None
    """What must hold but could not be read, to follow an "if"."""
    also: str | None = None
    """Sentences on what else it takes, such as on resuming."""
    saved: Mapping[str, Value] | None = None
    """Values that a checkpoint restores, and that must therefore change in it too."""
    effect: Effect = "none"
    price: str | None = None


def patience_price(name: str, patience: int, times: int) -> str:
    """For early stopping that counts validations, which are to come so many `times` less often."""
    lower = max(1, round(patience / times))
    return f"Early stopping counts validations: lower {name} from {patience} to {lower}."


def plateau_price(times: int) -> str:
    return f"The scheduler counts validations, and so reacts {times} times later."


class Cadence(NamedTuple):
    """How often a framework pauses, by its settings."""

    every: int
    unit: Literal["updates", "batches", "batches of an epoch", "epochs"]
    call: str | None = None
    """As in a `Change`: the class that takes that setting."""


class Rarer(NamedTuple):
    """A pause is to come so many `times` less often."""

    times: int
    epoch_updates: int | None


@dataclass(frozen=True)
class Dialect:
    """Each method gives the change that does a thing safely, or None if there is none."""

    options: Mapping[str, Scalar]
    """What the framework declares in `Framework.options`, as far as it was read."""
    stacks: Collection[Stack]
    on_gpu: bool

    def number(self, option: str) -> int | None:
        """The option, if it was read and is a whole number."""
        value = self.options.get(option)
        return value if isinstance(value, int) and not isinstance(value, bool) else None

    def runs(self, pattern: Pattern) -> bool:
        return any(map(pattern.found_in, self.stacks))

    @property
    def splits_the_data(self) -> bool:
        """The framework's own workers take batches by index, whatever the DataLoader holds."""
        return False

    @property
    def caches_only_files(self) -> bool:
        """`cache` keeps the decoded files, which no transform of the user's can make unsafe."""
        return False

    @property
    def is_cached(self) -> bool:
        return False

    @property
    def reacts_to_validation(self) -> bool:
        """It stops early, or lowers the learning rate, by a validation's result."""
        return False

    def loader(self, arguments: Mapping[str, Value]) -> Change | None:
        """Gives the training loader these arguments, which have DataLoader's names."""
        return Change(arguments, "DataLoader")

    def worker_counts(self, cores: int) -> range:
        """The numbers of workers that the framework would really start."""
        return range(1, _MOST_WORKERS_A_CORE * cores + 1)

    def cache(self) -> Change | None:
        """Keeps what loading makes before its first random transform."""
        return None

    def cadence(self, pause: Pause) -> Cadence | None:
        """None unless the settings that were read show that the pause will come."""
        return None

    def less_often(self, pause: Pause, rarer: Rarer) -> Change | None:
        """For a pause that the framework itself schedules."""
        return None

    def fuse(self, optimizer: str, is_users: bool) -> Change | None:
        """`is_users` says that a line of the user's builds the optimizer."""
        return Change(
            FUSED,
            optimizer,
            words=f"pass fused=True to {optimizer}, in place of any foreach",
            also=FUSED_ON_RESUMING,
            saved=FUSED,
        )

    def mixed_precision(self, dtype: Half, is_fused: bool) -> Change | None:
        words = f'run forward and the loss under torch.autocast("cuda", dtype=torch.{dtype})'
        scaler = ", with no GradScaler" if dtype == "bfloat16" else ", with a GradScaler"
        return Change({"torch.autocast": dtype}, words=words + scaler)

    def tf32(self) -> Change | None:
        function = "torch.set_float32_matmul_precision"
        return Change({function: "high"}, words=f'call {function}("high")')

    def compile(self) -> Change | None:
        # Unlike torch.compile(model), this leaves the keys of the state dict as they are.
        return Change({"torch.compile": True}, words="call model.compile() before training")

    def keep_activations(self, wrappers: Collection[str]) -> Change | None:
        return Change(words="turn activation checkpointing off, or use it on fewer layers")

    def trim_padding(self) -> Change | None:
        return Change(words="pad each batch only to its longest row, and not to a fixed length")

    def group_by_length(self) -> Change | None:
        return Change(
            words="give the loader a batch_sampler that sorts by length and shuffles the batches"
        )

    def copy_without_waiting(self, is_pinned: bool | None) -> Change | None:
        """For the copy of each batch to the GPU."""
        pinning = "" if is_pinned else ", from pinned memory (pin_memory=True)"
        return Change(words=f"copy with non_blocking=True{pinning}")

    def remove_sync(self, stack: Stack) -> Change | None:
        """For a wait for the GPU on a line of the framework's own, at the end of `stack`."""
        return None

    def more_environments(self, times: int) -> Change | None:
        """Steps so many times as many at once, and collects as much for each update as before."""
        return None
