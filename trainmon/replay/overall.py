"""The answer for a long run, from the verdicts that were reached along it."""

from collections import defaultdict
from collections.abc import Callable

from msgspec.structs import replace

from trainmon.assembly.report import rounded_to_one
from trainmon.rules.gain import speedup
from trainmon.rules.support import WORTH_ACTING, WORTH_ADDING, adding_up
from trainmon.schema.report import HANGS, Event, Finding, Kind, Report, Speedup, Verdict
from trainmon.session.verdict_log import Tally, VerdictLog
from trainmon.units import percent, timespan

_THROUGHOUT = 0.9


def overall(
    log: VerdictLog, judged_up_to: Callable[[float], Report | None], last: Report | None
) -> Report | None:
    """Hot lines and readings come from a sample of the ticks, where the verdict held."""
    tallies = _worth_reporting(log)
    findings = [_over_the_whole(each, log) for each in tallies]
    verdict = findings[0].kind if findings else _usual_without_findings(log)
    held = [each for each in log.stretches if each.latest.verdict == verdict]
    typical = max(held, key=lambda each: each.until - each.since, default=None)
    sample = judged_up_to(tallies[0].time if tallies else typical.until if typical else 0.0) or last
    if sample is None:
        return None
    summary = findings[0].summary if findings else _calm(log, verdict, sample)
    phases = log.phases
    seconds, end = sample.window.seconds, sample.window.end
    note = f"Hot lines, sync points and readings are of the {seconds:.0f} s up to {end}."
    return replace(
        sample,
        verdict=verdict,
        summary=summary,
        findings=findings,
        events=_events(log, sample),
        steps=log.steps,
        phases=rounded_to_one(phases) if phases else None,
        history=log.points,
        epoch=last and last.epoch,
        run=last and last.run,
        validation=last and last.validation,
        ending=last and last.ending,
        window=replace(sample.window, job_ended=bool(last and last.window.job_ended)),
        notes=[*sample.notes, note],
    )


def _worth_reporting(log: VerdictLog) -> list[Tally]:
    """What cost a tenth of all the time, alone or together, and a failure that the run ends in."""
    at_the_end = log.latest.findings if log.latest else []
    lasting = {each.kind for each in at_the_end if each.kind in HANGS or not each.cost}
    costs = log.costs
    wanted = {*lasting, *adding_up(costs), *(k for k in costs if costs[k] >= WORTH_ACTING)}
    # What led at different times cannot overlap, whatever its kind.
    led: dict[Verdict, float] = defaultdict(float)
    for each in log.stretches:
        led[each.latest.verdict] += each.lost / log.seconds
    if sum(led.values()) >= WORTH_ACTING:
        wanted.update(kind for kind in costs if led[kind] >= WORTH_ADDING)

    def weight(kind: Kind) -> tuple[bool, float, float]:
        return kind in lasting & set(HANGS), log.verdicts.get(kind, 0.0), costs[kind]

    ranked = sorted(costs, key=weight, reverse=True)
    always_some = log.verdicts.keys() <= log.tallies.keys()
    return list(map(log.tally_of, [k for k in ranked if k in wanted] or ranked[:always_some]))


def _events(log: VerdictLog, sample: Report) -> list[Event]:
    events = {each.kind: each for each in (*sample.events, *log.events.values())}
    return sorted(events.values(), key=lambda each: -each.length_seconds / each.period_seconds)


def _over_the_whole(tally: Tally, log: VerdictLog) -> Finding:
    finding, part = tally.typical, min(1.0, tally.seconds / log.seconds)
    cost = round(log.costs[finding.kind], 3)
    if part >= _THROUGHOUT:
        return replace(finding, cost=cost)

    def diluted(gain: Speedup | None) -> Speedup | None:
        return gain and speedup(*(1 / (1 - part + part / by) for by in (gain.low, gain.high)))

    return replace(
        finding,
        cost=cost,
        summary=f"For {timespan(tally.seconds)} of {timespan(log.seconds)}: {finding.summary}",
        speedup=diluted(finding.speedup),
        actions=[replace(each, speedup=diluted(each.speedup)) for each in finding.actions],
    )


def _usual_without_findings(log: VerdictLog) -> Verdict:
    calm = (verdict for verdict in log.verdicts if verdict not in log.tallies)
    return max(calm, key=log.verdicts.__getitem__)


def _calm(log: VerdictLog, verdict: Verdict, sample: Report) -> str:
    share = log.verdicts[verdict] / log.seconds
    sentence = f"The verdict was {verdict} for {percent(share)} of {timespan(log.seconds)}."
    stalls = [each for each in log.stretches if each.latest.findings]
    if not stalls:
        return f"{sentence} {sample.summary}" if sample.verdict == verdict else sentence
    worst = max(stalls, key=lambda each: each.lost)
    length = timespan(worst.until - worst.since)
    return f"{sentence} The costliest exception lasted {length}: {worst.latest.summary}"
