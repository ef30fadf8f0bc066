"""The answer for one trainer: findings where there are some, else healthy, starting or unknown."""

from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.evidence import is_importing
from trainmon.analysis.stacks.profile import only
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.summary import Summary
from trainmon.rules.catalogue import RULES
from trainmon.rules.doubts import doubt_of
from trainmon.rules.endings import led_by_the_end
from trainmon.rules.kernel_builds import builds_late
from trainmon.rules.losses import failures_of, hang_of, judged_now, losses_of
from trainmon.rules.starting import starting
from trainmon.rules.support import WORTH_ACTING, cores, time_goes
from trainmon.rules.unchecked import not_checked
from trainmon.rules.verdict import Diagnosis, verdict_of
from trainmon.schema.loss import Loss
from trainmon.schema.report import HANGS
from trainmon.units import percent

_FEWEST_SECONDS = 2.0  # The kernel's counters move in steps of 10 ms, and workers take turns.
_FEWEST_SAMPLES = 25  # With fewer, the margin of a half is a fifth of all the time.
_FEWEST_STEPS = 2  # One whole step lies between them.
_LONG_ENOUGH_WITHOUT_THEM = 8.0  # Seconds, so that a snapshot of 10 s can judge a slow step.
_WORKING = 0.05  # Of a core. Idle threads that poll stay below it.
_MUCH_IMPORTING = 0.3  # Of the window. A lazy import in a job that trains takes far less.


def diagnose(summary: Summary, before: Diagnosis | None = None) -> Diagnosis:
    """`before` is what the live view showed a tick ago."""
    found = _while_it_lives(summary, before)
    if (end := summary.hangs.end) is None:
        return found
    warnings = found.findings or (before.findings if before else ())
    return led_by_the_end(found, summary, end, warnings)


def _while_it_lives(summary: Summary, before: Diagnosis | None) -> Diagnosis:
    if (hang := hang_of(summary.whole)) and (hung := verdict_of([hang])):
        return hung
    if before is None or before.verdict in HANGS:
        before = Diagnosis("unknown", "")
    if not summary.ledger.is_paused and (early := _before_any_rule(summary)):
        failures = failures_of(summary) if summary.seconds >= _FEWEST_SECONDS else []
        return verdict_of(failures) or early
    losses = losses_of(summary, before.losses)
    found = verdict_of(judged_now(losses, summary), before.kinds)
    return (found or _without_findings(summary, losses, before))._replace(losses=losses)


def _without_findings(summary: Summary, losses: list[Loss], before: Diagnosis) -> Diagnosis:
    trainer = summary.trainer
    if trainer is None:
        return _unknown(_without_stacks(summary))
    if summary.other_framework:
        runs = f"This process runs {summary.other_framework}, not a PyTorch model"
        return _unknown(f"{runs}, so only a hang or its loader can be named.{time_goes(trainer)}")
    if doubt := doubt_of(summary, trainer, losses, before.verdict == "healthy"):
        return _unknown(doubt.sentence, doubt.needs_longer)
    if summary.ledger.is_paused and before.verdict == "healthy":
        return before
    # A loss whose margin straddles the threshold is no finding, but must not be hidden.
    near = (e for e in losses if e.saves() >= WORTH_ACTING and not RULES[e.kind].is_symptom)
    nearly = [f"Close to a finding: {e.finding.summary}" for e in sorted(near, key=Loss.saves)[-1:]]
    return Diagnosis("healthy", " ".join([_bound(summary, trainer), *nearly, not_checked(summary)]))


def _unknown(sentence: str, needs_longer: bool = False) -> Diagnosis:
    return Diagnosis("unknown", sentence, needs_longer=needs_longer)


def _before_any_rule(summary: Summary) -> Diagnosis | None:
    trainer = summary.trainer
    if (latest := summary.ticks[-1].trainer) and latest.state == "T":
        return _unknown("The job is stopped, by Ctrl-Z or SIGSTOP.")
    refused = summary.stacks_problem is not None
    samples = trainer.samples if trainer else 0
    if summary.seconds < _FEWEST_SECONDS or (samples < _FEWEST_SAMPLES and not refused):
        if summary.ticks[-1].ended:
            return _unknown("The job ended before there were enough samples to judge it.")
        sentence = _without_stacks(summary) if refused else "Too few samples so far to judge."
        return _unknown(sentence, not refused)
    if trainer is None:
        return None
    if (summary.other_framework and not _imports(trainer)) or trainer.share("rollout") > 1 / 2:
        return None  # The rules that can tell of these need no step.
    if summary.other_framework or not summary.pace.has_stepped or _only_tried(summary, trainer):
        return _not_stepping(summary, trainer)
    if summary.pace.seen < _FEWEST_STEPS and summary.seconds < _LONG_ENOUGH_WITHOUT_THEM:
        return _unknown(f"Too few steps so far to judge.{time_goes(trainer)}", True)
    return None


def _only_tried(summary: Summary, trainer: TrainerTime) -> bool:
    """The first compilation runs pieces of the model, and so does a dry run after the imports."""
    stepped = summary.past.has_stepped or summary.pace.seen >= _FEWEST_STEPS or builds_late(summary)
    return not stepped and (trainer.share("compile") > 1 / 2 or _imports(trainer))


def _imports(trainer: TrainerTime) -> bool:
    return sum(only(trainer.shares, is_importing).values()) >= _MUCH_IMPORTING


def _not_stepping(summary: Summary, trainer: TrainerTime) -> Diagnosis:
    for phase in ("validation", "checkpoint", "generation"):
        if trainer.share(phase) > 0.5:
            return _unknown(
                f"No step was seen: the job is in its {phase} code.{time_goes(trainer)}", True
            )
    blocked = sum(each.blocked_on("file", "network") for each in summary.host.usage)
    at_work = blocked / summary.seconds + (summary.host.cpu.used if summary.host.cpu else 0.0)
    still = summary.hangs.standstill
    if at_work < _WORKING and not (still and any(worker.works for worker in still.workers)):
        return _unknown(f"The job is idle, and no training step was seen.{time_goes(trainer)}")
    return Diagnosis("starting", starting(summary, trainer, _imports(trainer)))


def _without_stacks(summary: Summary) -> str:
    return f"There are no stacks to find a cause in. {summary.stacks_problem}"


def _bound(summary: Summary, trainer: TrainerTime) -> str:
    gpu = summary.gpu
    if gpu.computing:
        sentence = f"No stall found: the GPU is busy {percent(gpu.load)} of the time."
        if gpu.in_turns:
            loads = ", ".join(percent(card.load) for card in gpu.active)
            sentence = f"No stall found on the host: the job's GPUs are busy {loads} of the time."
        for sync in trainer.hot("sync", "transfer")[:1]:
            if sync.share >= WORTH_ACTING:
                sentence += f" The {percent(sync.share)} at {sync.location} only waits for "
                sentence += "them." if gpu.in_turns else "it."
        return sentence
    on = f", on {cores(summary.host.cpu.used)}" if summary.host.cpu else ""
    in_model = percent(trainer.share(*patterns.MODEL_PHASES))
    return f"No stall found: CPU compute sets the pace{on}, with {in_model} in the model."
