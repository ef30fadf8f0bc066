"""All that trainmon knows of one framework or library."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from trainmon.frameworks.counting import (
    BatchSize,
    GeneratorPosition,
    LoopObject,
    RunCount,
    SamplerLength,
)
from trainmon.frameworks.dialect import Dialect
from trainmon.frameworks.insides import AttentionChoice, LayerLists, LoadingFrames
from trainmon.frameworks.pattern import Pattern
from trainmon.schema.report import Phase

FramesByPhase = Mapping[Phase, tuple[Pattern, ...]]


@dataclass(frozen=True, kw_only=True)
class Framework:
    name: str
    phases: FramesByPhase = field(default_factory=dict)
    """The frames that it shows in each phase."""
    trainer: tuple[Pattern, ...] = ()
    """Frames that show that it runs the training loop, and so that its settings apply."""
    computes_loss: tuple[Pattern, ...] = ()
    """It calls backward on what these frames return."""
    loads_out_of_sight: bool = False
    """It loads in native threads or in processes that are not the job's. Only the wait shows."""
    awaits_storage: tuple[Pattern, ...] = ()
    """Beneath these, the thread sleeps while another reads for it."""
    dialect: type[Dialect] = Dialect
    """How its users type a change. It applies where the framework is the `trainer`."""
    in_use: tuple[Pattern, ...] = ()
    """Frames that make its dialect apply in any loop, for what the trainer's leaves open."""
    calls: tuple[str, ...] = ()
    """Its classes that take settings, so that the line that builds one is looked for."""
    setting_names: tuple[str, ...] = ()
    """Those of its settings whose numbers a command line may show."""
    harmless_options: tuple[str, ...] = ()
    """Those of its options whose value is a word that a report may show."""
    launchers: tuple[str, ...] = ()
    """Its commands and modules that only start a script, once or for each rank."""
    wrappers: Mapping[str, str] = field(default_factory=dict)
    """Its module classes that only stand in front of another module, with that child's name."""
    layer_lists: Mapping[str, LayerLists] = field(default_factory=dict)
    """By the base class of such modules."""
    attention: AttentionChoice | None = None
    loading: LoadingFrames = field(default_factory=LoadingFrames)

    # The keys of these are how a file's path ends.
    loops: Mapping[str, LoopObject] = field(default_factory=dict)
    """They replace whatever else could be counted in that function."""
    runs: Mapping[str, tuple[RunCount, ...]] = field(default_factory=dict)
    options: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """What its dialect needs to know, by name. Each path starts at a variable of any frame in that
    file. `list[Class]` is the first item of that class, and `list[1]` the second item. Only
    numbers, flags and single words are kept."""
    feeds: Mapping[str, str] = field(default_factory=dict)
    """The variable with the batches' iterator, where a loop calls `next` in another function."""
    generators: Mapping[str, GeneratorPosition] = field(default_factory=dict)
    samplers: Mapping[str, SamplerLength] = field(default_factory=dict)

    batch_size: BatchSize | None = None
    """It is asked about every loader, and leaves the size of any other's as it is."""
