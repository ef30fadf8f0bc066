"""The step's own host code is the bottleneck, while the GPU, if there is one, has slack."""

from collections import defaultdict

from trainmon.analysis.stacks.patterns import MODEL_PHASES
from trainmon.analysis.stacks.python_work import PythonWork
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.summary import Summary
from trainmon.rules.gain import gain
from trainmon.rules.rule import TRAINER_LIMITS, Rule
from trainmon.rules.support import HALVED, Claim, gpu_evidence, line_shares, where
from trainmon.units import percent, place

_AT_WORK = 0.6  # Of its time in the model. A trainer that uses less CPU sleeps there.


def judge(summary: Summary) -> Claim | None:
    trainer, gpu = summary.trainer, summary.gpu
    if trainer is None or (gpu.computing and gpu.idle is None):
        return None  # An unseen GPU may be busy all the while.
    slack = 1.0 if gpu.idle is None else max(0.0, gpu.idle - trainer.share("data"))
    in_python = _python(summary, trainer, slack)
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
    return Claim(
        kind="host_bound",
        summary=f"{what} {percent(share)} of the time{idle}: "
        f"{' and '.join(map(_name, works[:2]))}.",
        cost=cost,
        margin=margin,
        speedup=gain(summary, cost, margin, workers_bound=True),
        location=works[0].hottest.location,
        evidence=evidence + gpu_evidence(summary),
        advice=_advice(works[0], summary.gpu.computing),
    )


def _advice(work: PythonWork, on_gpu: bool) -> list[str]:
    if not work.loop_line:
        return [f"Run {where(work.hottest)}, less often, or replace it with tensor operations."]
    loop = place(work.file, work.loop_line)
    if work.sequential:
        return [
            f"Each iteration of the loop at {loop} needs the last one's result, so make them "
            "cheaper: do more rows in each, use a fused layer or a scan, or compile the loop."
        ]
    advice = [f"Rewrite the loop at {loop} as operations on whole tensors or arrays."]
    if on_gpu:
        advice.append("Do not move a scalar loop to the GPU as it is: each element takes a kernel.")
    return advice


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
    margin = max(summary.gpu.margin, trainer.margin(elsewhere))
    return Claim(
        kind="host_bound",
        summary=f"The host cannot keep the GPU fed: it idles {percent(summary.gpu.idle)} of the "
        f"time while the trainer runs the model, most of all {where(lines[0])}.",
        cost=cost,
        margin=margin,
        removable=HALVED,
        speedup=gain(summary, cost, margin, workers_bound=True),
        location=lines[0].location,
        evidence=line_shares(lines, "the trainer's time") + gpu_evidence(summary),
        advice=[
            "Check that those lines work on GPU tensors.",
            "If they do, issue fewer and larger kernels: torch.compile, a fused optimizer, "
            "or CUDA graphs.",
        ],
    )


RULE = Rule(
    title="Host code is the bottleneck",
    judge=judge,
    rows=None,
    causes=(*TRAINER_LIMITS, "comm_bound"),
)
