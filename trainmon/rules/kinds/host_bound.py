"""The step's own host code is the bottleneck, while the GPU, if there is one, has slack."""

from collections import defaultdict

from trainmon.analysis.stacks.patterns import MODEL_PHASES
from trainmon.analysis.stacks.python_work import PythonWork
from trainmon.analysis.stacks.single_items import single_items
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.summary import Summary
from trainmon.rules.actions import edit
from trainmon.rules.batching import BATCHING_REMOVES, batch_the_loop
from trainmon.rules.gain import gain, narrowed
from trainmon.rules.rule import TRAINER_LIMITS, Rule
from trainmon.rules.support import HALVED, WORTH_NO_MENTION, Claim, gpu_evidence, line_shares, where
from trainmon.schema.model import Settings
from trainmon.schema.report import Action, Speedup
from trainmon.schema.samples import Frame
from trainmon.units import percent, place

_AT_WORK = 0.6  # Of its time in the model. A trainer that uses less CPU sleeps there.


def judge(summary: Summary) -> Claim | None:
    trainer, gpu = summary.trainer, summary.gpu
    if trainer is None or (gpu.computing and gpu.idle is None):
        return None  # An unseen GPU may be busy all the while.
    slack = 1.0 if gpu.idle is None else max(0.0, gpu.idle - trainer.share("data"))
    claims = filter(
        None, (_python(summary, trainer, slack), _single_items(summary, trainer, slack))
    )
    in_python = max(claims, key=lambda claim: claim.cost, default=None)
    if in_python and in_python.is_sure:
        return in_python
    return _launches(summary, trainer, slack) or in_python


def _python(summary: Summary, trainer: TrainerTime, slack: float) -> Claim | None:
    shares: dict[PythonWork, float] = defaultdict(float)
    for each in summary.ledger.lasting():
        if each.work:
            shares[each.work] += each.share
    if not (works := sorted(shares, key=lambda work: -shares[work])):
        return None
    share = sum(shares.values())
    cost = min(share, slack)
    margin = trainer.margin(share) if share < slack else summary.gpu.margin
    what = "Python loops take" if works[0].loop_line else "Python code takes"
    idle = ", while the GPU waits" if summary.gpu.computing else ""
    evidence = [
        f"{percent(shares[work])} in {'the loop in ' if work.loop_line else ''}{_name(work)}, most "
        f"on line {work.hottest.location.line}; it holds the GIL for "
        f"{percent(work.gil / work.share)} of that."
        for work in works[:4]
    ]
    if works[0].turns:
        evidence.append(f"The loop in {_name(works[0])} has {works[0].turns:.0f} iterations.")
    for sync in trainer.hot("sync")[:1]:
        evidence.append(
            f"The {percent(sync.share)} on {sync.location} is a wait for earlier GPU work, "
            "which timers blame on that line."
        )
    if works[0].loop_line and summary.gpu.computing:
        evidence.append("Moved to the GPU as it is, a scalar loop takes a kernel for each element.")
    costs = (min(shares[work], slack) for work in works[:2])
    gains = (narrowed(summary, gain(summary, each, margin, workers_bound=True)) for each in costs)
    return Claim(
        kind="host_bound",
        summary=f"{what} {percent(share)} of the time{idle}: "
        f"{' and '.join(map(_name, works[:2]))}.",
        cost=cost,
        margin=margin,
        speedup=gain(summary, cost, margin, workers_bound=True),
        location=works[0].hottest.location,
        evidence=evidence + gpu_evidence(summary),
        advice=[_advice(summary, work, by) for work, by in zip(works, gains, strict=False)],
    )


def _advice(summary: Summary, work: PythonWork, by: Speedup) -> Action:
    hottest = work.hottest
    line = Frame(hottest.location.file, hottest.location.line, hottest.location.function)
    if summary.code.tag(line) in ("write", "save"):
        text = f"Write less at {hottest.location}: append only what is new, or write less often."
        return edit(text, hottest.location, by)
    if not work.loop_line:
        return edit(f"Speed up {where(hottest)}, or run it less often.", hottest.location, by)
    loop = summary.code.location(Frame(work.file, work.loop_line, work.function))
    text = f"If the loop at {loop} computes on numbers, rewrite it for whole tensors or arrays."
    if work.in_model:
        text = f"Rewrite the loop at {loop} as operations on whole tensors or arrays."
    if work.sequential:
        text = (
            f"Each iteration of the loop at {loop} needs the last one's result, so make them "
            "cheaper: do more rows in each, use a fused layer or a scan, or compile the loop."
        )
    return edit(text, loop, by, "numerics", "The last bits may differ.")


def _single_items(summary: Summary, trainer: TrainerTime, slack: float) -> Claim | None:
    loop = single_items(trainer, trainer.within("forward", "other"), summary.ticks, summary.pace)
    if loop is None:
        return None
    cost, margin = min(loop.share, slack), trainer.margin(loop.share)
    action = batch_the_loop(summary, loop, cost, margin, trains=True)
    return Claim(
        kind="host_bound",
        summary=f"Calling the model on one item at a time takes {percent(loop.share)} of the time, "
        f"in the loop at {place(loop.at.file, loop.at.loop.line)}.",
        cost=cost,
        margin=margin,
        removable=BATCHING_REMOVES,
        speedup=gain(summary, cost, margin, workers_bound=True),
        location=action.location,
        evidence=gpu_evidence(summary),
        advice=[action],
    )


def _name(work: PythonWork) -> str:
    line = place(work.file, work.loop_line) if work.loop_line else work.hottest.location
    return str(line) if work.function == "<module>" else f"{work.function} ({line})"


def _launches(summary: Summary, trainer: TrainerTime, slack: float) -> Claim | None:
    """The GPU finishes each kernel before the host has issued the next."""
    in_model = trainer.share(*MODEL_PHASES)
    elsewhere = 1 - in_model - trainer.share("data")
    cost = slack - elsewhere
    working = summary.host.cpu is not None and summary.host.cpu.used >= _AT_WORK * in_model
    lines = trainer.hot(*MODEL_PHASES)
    if not (summary.gpu.computing and working and lines) or cost <= 0:
        return None
    if (summary.gpu.idle or 0.0) + summary.gpu.margin < WORTH_NO_MENTION:
        return None  # Compiling is only an opportunity for a job that may be called healthy.
    margin = max(summary.gpu.margin, trainer.margin(elsewhere))
    return Claim(
        kind="host_bound",
        summary=f"The host cannot keep the GPU fed: it idles {percent(summary.gpu.idle)} of the "
        f"time while the trainer runs the model, most of all {where(lines[0])}.",
        cost=cost,
        margin=margin,
        # The remedy halves all of the host's time in the model, not only the part that shows.
        removable=min(1.0, HALVED * in_model / cost),
        speedup=gain(summary, cost, margin, workers_bound=True),
        location=lines[0].location,
        evidence=line_shares(lines, "the trainer's time") + gpu_evidence(summary),
        advice=[
            _fewer_kernels(summary),
            "Check that those lines work on GPU tensors.",
        ],
    )


def _fewer_kernels(summary: Summary) -> Action:
    """By the means that the job does not use yet."""
    settings = summary.model.reading.settings if summary.model else Settings()
    means = ["CUDA graphs"]
    if settings.optimizer_implementation != "fused":
        means.insert(0, "a fused optimizer")
    if not settings.compiled:
        means.insert(0, "torch.compile")
    text = f"Issue fewer and larger kernels, with {' or '.join(means)}."
    return edit(text, effect="numerics", price="The last bits may differ.")


RULE = Rule(
    title="Host code is the bottleneck",
    judge=judge,
    rows=None,
    causes=(*TRAINER_LIMITS, "comm_bound"),
)
