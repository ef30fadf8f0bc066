"""The answer for a long run, from the verdicts that were reached along it."""

import math
from collections.abc import Callable

from msgspec.structs import replace

from trainmon.assembly.report import in_order
from trainmon.rules.endings import early_end_in
from trainmon.rules.gain import for_a_part
from trainmon.rules.verdict import verdict_of
from trainmon.schema.loss import Loss
from trainmon.schema.report import HANGS, Event, Finding, Report, Verdict
from trainmon.session.verdict_log import Tally, VerdictLog
from trainmon.units import duration, local_time, percent, timespan

_THROUGHOUT = 0.9  # Of a run. Its start and its pauses take the rest.


def overall(
    log: VerdictLog, judged_up_to: Callable[[float], Report | None], last: Report | None
) -> Report | None:
    """Hot lines and readings come from a sample of the ticks, where the verdict held."""
    found = verdict_of(_losses(log))
    findings = list(found.findings) if found else []
    verdict = findings[0].kind if findings else _usual_without_findings(log)
    held = [each for each in log.stretches if each.latest.verdict == verdict]
    typical = max(held, key=lambda each: each.until - each.since, default=None)
    time = log.tally_of(findings[0].kind).time if findings else typical.until if typical else 0.0
    sample = judged_up_to(time) or last
    if sample is None:
        return None
    summary = findings[0].summary if findings else _calm(log, verdict, sample)
    if crash := _crash(log, last):
        verdict, summary, findings = crash.kind, crash.summary, [crash, *findings]
    elif last:
        summary = early_end_in(last.summary) + summary
    phases, steps = log.phases, log.steps
    breakdown = log.rows.table(
        steps.per_second if steps else None, [each.kind for each in findings]
    )
    length, end = duration(sample.window.seconds), local_time(sample.window.end)
    note = f"Hot lines, sync points and readings are of the {length} up to {end}."
    return replace(
        sample,
        verdict=verdict,
        summary=summary,
        findings=findings,
        events=_events(log, sample),
        steps=steps,
        phases=in_order(phases) if phases else None,
        breakdown=breakdown,
        history=log.points,
        epoch=last and last.epoch,
        run=last and last.run,
        validation=last and last.validation,
        upcoming=last.upcoming if last else [],
        loss=last and last.loss,
        learning_rate=last.learning_rate if last else None,
        memory=last and last.memory,
        ending=last and last.ending,
        opportunities=[] if crash else sample.opportunities,
        ranks=last.ranks if crash and last and last.ranks else sample.ranks,
        window=replace(sample.window, job_ended=bool(last and last.window.job_ended)),
        notes=[*sample.notes, note],
    )


def _crash(log: VerdictLog, last: Report | None) -> Finding | None:
    """The live view knew more of what led up to it. Earlier releases did not judge it."""
    at_the_end = [*(log.latest.findings if log.latest else ()), *(last.findings if last else ())]
    return next((each for each in at_the_end if each.kind == "crashed"), None)


def _losses(log: VerdictLog) -> list[Loss]:
    """Each kind's, over all the time. A failure that the run ends in counts whatever it cost."""
    at_the_end = log.latest.findings if log.latest else []
    failures = {each.kind: math.inf for each in at_the_end if not each.cost}
    failures |= {each.kind: 0.0 for each in at_the_end if each.kind in (*HANGS, "diverged")}
    tallies = {kind: log.tally_of(kind) for kind in log.costs if kind != "crashed"}
    return [
        Loss(_over_the_whole(each, log), removable=each.removable, fails_in=failures.get(kind))
        for kind, each in tallies.items()
    ]


def _events(log: VerdictLog, sample: Report) -> list[Event]:
    events = {each.kind: each for each in (*sample.events, *log.events.values())}
    return sorted(events.values(), key=lambda each: -each.length_seconds / each.period_seconds)


def _over_the_whole(tally: Tally, log: VerdictLog) -> Finding:
    finding, part = tally.typical, min(1.0, tally.seconds / log.seconds)
    cost = round(log.costs[finding.kind], 3)
    if part >= _THROUGHOUT:
        return replace(finding, cost=cost)
    actions = [
        replace(a, speedup=a.speedup and for_a_part(a.speedup, part)) for a in finding.actions
    ]
    return replace(
        finding,
        cost=cost,
        summary=f"For {timespan(tally.seconds)} of {timespan(log.seconds)}: {finding.summary}",
        speedup=finding.speedup and for_a_part(finding.speedup, part),
        actions=actions,
    )


def _usual_without_findings(log: VerdictLog) -> Verdict:
    calm = (verdict for verdict in log.verdicts if verdict not in log.tallies)
    return max(calm, key=log.verdicts.__getitem__, default="healthy")


def _calm(log: VerdictLog, verdict: Verdict, sample: Report) -> str:
    share = log.verdicts.get(verdict, 0.0) / log.seconds
    sentence = f"The verdict was {verdict} for {percent(share)} of {timespan(log.seconds)}."
    stalls = [each for each in log.stretches if each.latest.findings]
    if not stalls:
        return f"{sentence} {sample.summary}" if sample.verdict == verdict else sentence
    worst = max(stalls, key=lambda each: each.lost)
    length = timespan(worst.until - worst.since)
    return f"{sentence} The costliest exception lasted {length}: {worst.latest.summary}"
