"""A debugging aid was left on."""

from collections import defaultdict

from trainmon.analysis.stacks.debugging import Aid, aid_in
from trainmon.analysis.stacks.patterns import BETWEEN_STEPS
from trainmon.analysis.stacks.profile import Shares, hot_lines
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.summary import Summary
from trainmon.rules.gain import gain
from trainmon.rules.rule import Rule
from trainmon.rules.support import Claim, capped_by_gpu, gpu_evidence
from trainmon.units import percent

_SWITCHES: dict[Aid, str] = {
    "anomaly detection": "Remove set_detect_anomaly(True), detect_anomaly() or the trainer's "
    "detect_anomaly=True.",
    "a profiler": "Remove the profiler, or give its schedule repeat=1.",
    "a line tracer": "Run the job without the debugger, coverage or line profiler.",
}
_CHECKS_IN_BACKWARD = 0.3  # The most of it that anomaly mode's native tests for NaN may take.


def judge(summary: Summary) -> Claim | None:
    if summary.trainer is None:
        return None
    claims = (_in_the_stacks(summary, summary.trainer), _launch_blocking(summary, summary.trainer))
    return max(filter(None, claims), key=lambda claim: claim.cost, default=None)


def _in_the_stacks(summary: Summary, trainer: TrainerTime) -> Claim | None:
    by_aid: dict[Aid, Shares] = defaultdict(dict)
    for stack, share in trainer.within("forward", "backward", "optimizer", "other").items():
        if found := aid_in(stack):
            by_aid[found][stack] = share
    if not by_aid:
        return None
    aid = max(by_aid, key=lambda each: sum(by_aid[each].values()))
    share = sum(by_aid[aid].values())
    cost, margin = capped_by_gpu(summary, share), trainer.margin(share)
    # Only a profiler's frames lie beneath the line that asks for it.
    lines = hot_lines(by_aid[aid], trainer.code) if aid == "a profiler" else []
    unseen = _CHECKS_IN_BACKWARD * trainer.share("backward") * (aid == "anomaly detection")
    return Claim(
        kind="debug_mode",
        summary=f"The job runs with {aid} on, which takes at least {percent(share)} of the time.",
        cost=cost,
        margin=margin,
        speedup=gain(summary, cost + unseen / 2, margin + unseen / 2),
        location=lines[0].location if lines else None,
        evidence=[f"{percent(share)} of the samples are in its frames.", *gpu_evidence(summary)],
        advice=[_SWITCHES[aid]],
    )


def _launch_blocking(summary: Summary, trainer: TrainerTime) -> Claim | None:
    gpu, runtime = summary.gpu, summary.runtime
    if not (runtime and runtime.launch_blocking and gpu.computing) or gpu.idle is None:
        return None
    cost = gpu.idle - trainer.share(*BETWEEN_STEPS)
    return Claim(
        kind="debug_mode",
        summary="CUDA_LAUNCH_BLOCKING=1 makes the host wait for every kernel, and the GPU idles "
        f"{percent(max(0.0, cost))} of the time in between.",
        cost=cost,
        margin=gpu.margin,
        speedup=gain(summary, cost, gpu.margin, workers_bound=True),
        evidence=gpu_evidence(summary),
        advice=["Start the job without CUDA_LAUNCH_BLOCKING."],
    )


RULE = Rule(title="Debugging left on", judge=judge)
