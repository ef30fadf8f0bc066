"""The answer: findings where the evidence supports some, else healthy, starting or unknown."""

from collections.abc import Sequence
from typing import NamedTuple

from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.evidence import is_importing
from trainmon.analysis.stacks.profile import only
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.summary import Summary
from trainmon.rules.catalogue import RULES
from trainmon.rules.doubts import doubt_of
from trainmon.rules.findings import (
    WORTH_KEEPING,
    claims_of,
    findings_of,
    hang_of,
    judged_now,
    minor_losses,
)
from trainmon.rules.kernel_builds import builds_late
from trainmon.rules.starting import starting
from trainmon.rules.support import WORTH_ACTING, Claim, cores, time_goes, where
from trainmon.rules.unchecked import not_checked
from trainmon.schema.report import HANGS, EventKind, Finding, Verdict
from trainmon.units import percent

_FEWEST_SECONDS, _FEWEST_SAMPLES = 2.0, 25
_FEWEST_STEPS, _LONG_ENOUGH_WITHOUT_THEM = 2, 8.0
_WORKING = 0.05
_PASSING: tuple[Verdict, ...] = ("starting", "unknown", *HANGS)
_PAUSES: tuple[EventKind, ...] = ("checkpoint", "validation")


class Diagnosis(NamedTuple):
    verdict: Verdict
    summary: str
    findings: list[Finding]
    minor: Sequence[Finding] = ()
    """Losses that are too small to be findings."""
    needs_longer: bool = False
    """The evidence is too thin, and more time would mend that."""


def diagnose(summary: Summary, before: Diagnosis | None = None) -> Diagnosis:
    """`before` is what the live view showed a tick ago."""
    if hang := hang_of(summary.whole):
        return led_by([hang])
    if before and before.verdict not in _PASSING and _pause_fills_window(summary):
        return _during_a_pause(summary, before)
    if early := _before_any_rule(summary):
        return early
    losses = claims_of(summary)
    claims = judged_now(losses, summary)
    shown = [finding.kind for finding in before.findings] if before else []
    findings = findings_of(claims, summary, shown)
    diagnosis = led_by(findings) if findings else _without_findings(summary, claims, before)
    return diagnosis._replace(minor=minor_losses(losses, summary, findings))


def _without_findings(summary: Summary, claims: list[Claim], before: Diagnosis | None) -> Diagnosis:
    if summary.trainer is None:
        return _unknown(_without_stacks(summary))
    doubt = doubt_of(summary, summary.trainer, claims, bool(before and before.verdict == "healthy"))
    if doubt:
        return _unknown(doubt.sentence, doubt.needs_longer)
    sentences = [_bound(summary, summary.trainer), *_nearly(claims), not_checked(summary)]
    return Diagnosis("healthy", " ".join(sentences), [])


def _nearly(claims: list[Claim]) -> list[str]:
    """A loss whose margin straddles the threshold is no finding, but must not be hidden."""
    near = [c for c in claims if c.cost >= WORTH_KEEPING and not RULES[c.kind].is_symptom]
    largest = sorted(near, key=lambda claim: -claim.cost)[:1]
    return [f"Close to a finding: {claim.summary}" for claim in largest]


def led_by(findings: list[Finding]) -> Diagnosis:
    return Diagnosis(findings[0].kind, findings[0].summary, findings)


def _pause_fills_window(summary: Summary) -> bool:
    """A rare pause leaves too few steps in the short window to judge them anew."""
    rare = (s for k, s in summary.stalls.items() if k in _PAUSES and s.share > 2 * s.cost)
    return any(stall.share > 0.5 for stall in rare)


def _during_a_pause(summary: Summary, before: Diagnosis) -> Diagnosis:
    claims = [c for c in judged_now(claims_of(summary), summary) if c.kind in _PAUSES]
    shown = [finding.kind for finding in before.findings]
    renewed = {each.kind: each for each in findings_of(claims, summary, shown)}
    findings = [renewed.pop(each.kind, each) for each in before.findings] + list(renewed.values())
    return led_by(findings)._replace(minor=before.minor) if findings else before


def _unknown(sentence: str, needs_longer: bool = False) -> Diagnosis:
    return Diagnosis("unknown", sentence, [], needs_longer=needs_longer)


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
    if summary.other_framework or not summary.pace.has_stepped or _only_tried(summary, trainer):
        return _not_stepping(summary, trainer)
    if summary.pace.seen < _FEWEST_STEPS and summary.seconds < _LONG_ENOUGH_WITHOUT_THEM:
        return _unknown(f"Too few steps so far to judge.{time_goes(trainer)}", True)
    return None


def _only_tried(summary: Summary, trainer: TrainerTime) -> bool:
    """The first compilation runs pieces of the model, and so does a dry run after the imports."""
    stall = summary.stalls.get("recompile")
    stepped = summary.past.has_stepped or summary.pace.seen >= _FEWEST_STEPS or builds_late(summary)
    return not stepped and ((stall is not None and stall.share > 0.5) or _imports(trainer))


def _imports(trainer: TrainerTime) -> bool:
    return sum(only(trainer.shares, is_importing).values()) >= 0.3


def _not_stepping(summary: Summary, trainer: TrainerTime) -> Diagnosis:
    importing = _imports(trainer)
    if summary.other_framework and not importing:
        runs = f"This process runs {summary.other_framework}, not a PyTorch model"
        return _unknown(f"{runs}, so only a hang can be named.{time_goes(trainer)}")
    for phase in ("validation", "checkpoint", "rollout", "generation"):
        if trainer.share(phase) > 0.5:
            return _unknown(
                f"No step was seen: the job is in its {phase} code.{time_goes(trainer)}", True
            )
    blocked = (
        sum(each.blocked_on("file", "network") for each in summary.host.usage) / summary.seconds
    )
    still = summary.hangs.standstill
    first_batch = still is not None and any(worker.works for worker in still.workers)
    if (
        summary.host.cpu.used if summary.host.cpu else 0.0
    ) + blocked < _WORKING and not first_batch:
        return _unknown(f"The job is idle, and no training step was seen.{time_goes(trainer)}")
    return Diagnosis("starting", starting(summary, trainer, importing), [])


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
    sentence = f"No stall found: CPU compute sets the pace{on}, with {in_model} in the model."
    for hot in trainer.hot("other")[:1]:
        if hot.share >= 2 * WORTH_ACTING:
            sentence += f" Outside it, {percent(hot.share)} goes to {where(hot)}."
    return sentence
