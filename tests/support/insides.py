"""An imagined job whose pipeline was read."""

from msgspec.structs import replace

from tests.support import ticks as t
from trainmon.schema.pace import Loader
from trainmon.schema.pipeline import PipelineReading, StageCount
from trainmon.schema.progress import CounterReading, LoopCounter, Progress
from trainmon.schema.samples import Frame

FULL_HD = (1920, 1080)
JITTER = StageCount("ColorJitter", 450, FULL_HD, within=("Compose",))
RESIZE = StageCount("Resize", 50, FULL_HD, within=("Compose",))
DECODING = StageCount("decode", 450, FULL_HD, "JPEG")
TRANSFORMERS = "transformers/trainer.py", "train"
LIGHTNING = "lightning/pytorch/loops/fit_loop.py", "run"


def installed(file, function):
    return Frame(f"{t.PYTHON}/site-packages/{file}", 1, function)


def under(trainer, shares):
    """The same stacks, beneath a framework's loop."""
    return {(each[0], installed(*trainer), *each[1:]): share for each, share in shares.items()}


def reading(*stages, **fields):
    return PipelineReading(stages or (JITTER, RESIZE), (224, 224), **fields)


def loading(pipeline, shares=t.STARVED, workers=1, loader=None, **options):
    """Five batches of 8 a second."""
    loader = loader or Loader(8, workers)

    def progress(time):
        step = int(t.STEP_RATE * time)
        counter = LoopCounter("/work/run.py", "fit", "step", step, 10, "iterator", loader=loader)
        return Progress((CounterReading(time, (replace(counter, learns=True),)),))

    ticks = t.job(shares, workers=workers, pipeline=pipeline, **options)
    return t.report_of([replace(tick, progress=progress(tick.time)) for tick in ticks])
