"""What functions are conventionally called. A name decides only where no evidence does."""

from collections.abc import Iterator

from trainmon.frameworks.framework import FramesByPhase
from trainmon.frameworks.pattern import Pattern, any_found
from trainmon.schema.report import Phase
from trainmon.schema.samples import Stack

_LOGGED = (
    "metric|stat|scalar|image|histogram|grad|weight|param|step|epoch|batch|train|result"
    "|progress|sample|prediction|artifact|summar|activation|tensorboard|wandb"
)
_MATHS = "prob|softmax|likelihood|p$|det|sum|normal|dens|sigmoid|cosh|var|std|mel|spec|ratio"

CLEAR: FramesByPhase = {
    "checkpoint": (
        Pattern("", r"_?(save|write|dump)_(checkpoint|ckpt|snapshot|model|state|pretrained)"),
    ),
    "data": (Pattern("", r"_?(get|next|load|sample|fetch)_batch"),),
    "logging": (Pattern("", rf"_?log_({_LOGGED})\w*|plot(_\w+)?|visuali[sz]e\w*"),),
}
"""Such a function owns all beneath it, also in a library."""
LOOSE: FramesByPhase = {
    "checkpoint": (Pattern("", r"(?!_?(load|resume|restore|find))\w*(checkpoint|ckpt)s?"),),
    "logging": (
        Pattern("", rf"_?log(_(?!{_MATHS})\w+)?|_?(report|upload)\w*|add_(scalar|histogram)s?"),
        Pattern("", r"_?(write|send|push|record|track|save)_(metric|summar|log|stat)(?!e)\w*"),
        Pattern("", r"\w*Logger\.\w+"),
    ),
    "backward": (Pattern("", "backward"),),
    "forward": (Pattern("", r"forward|training_step|criterion|(\w+_)?loss(es)?(_\w+)?"),),
}
"""These apply to the user's own code, where nothing else says what it does."""
EVALUATION = Pattern(
    "",
    r"(\w*_)?(val|valid|validate|validation|eval|evaluate|evaluation|test)(_\w+)?"
    r"|estimate_loss|\w+_accuracy",
)


def found_in(stack: Stack, table: FramesByPhase) -> Iterator[tuple[Phase, int]]:
    """Each with its depth, outermost first."""
    phases = [phase for phase, rows in table.items() if any_found(rows, stack)]
    for depth, frame in enumerate(stack if phases else ()):
        yield from ((phase, depth) for phase in phases if any_found(table[phase], (frame,)))
