"""Takes a job's ticks or rounds as they come, and gives the Report and the charts' history."""

import math
from functools import partial

from msgspec.structs import replace

from trainmon.analysis.ranks.team import Ranks
from trainmon.analysis.steps.margins import margin_of_rate
from trainmon.analysis.summary import Summary
from trainmon.assembly.details import stacks_of, with_source
from trainmon.assembly.report import assemble
from trainmon.rules.team_verdict import diagnose_team
from trainmon.rules.unchecked import awaited
from trainmon.rules.verdict import Diagnosis
from trainmon.schema.loss import Loss
from trainmon.schema.report import HANGS, Report
from trainmon.schema.round import Round, TickOrRound
from trainmon.session.history import History
from trainmon.session.job_report import summary_of_nothing, team_report, without_ranks
from trainmon.session.roster import Roster, WatchedRank
from trainmon.session.window import TickWindow

LIVE_WINDOW = 30.0


class Watch:
    """With no `window`, the one report covers every tick."""

    def __init__(
        self, window: float = math.inf, code_root: str | None = None, began: float | None = None
    ) -> None:
        self._is_live, self._began = window < math.inf, began
        self._alone = TickWindow(window, code_root)
        self._roster = Roster(partial(TickWindow, window, code_root), self._is_live)
        self._round: Round | None = None
        self._focus: WatchedRank | None = None
        self._team = Ranks([])
        self._history = History()
        self._latest: tuple[Summary, Diagnosis] | None = None
        self._judged = -math.inf

    def add(self, reading: TickOrRound, every: float = 0.0) -> bool:
        """Judging is dear, so it may be done only `every` few seconds. True if it was done."""
        if self._began is None:
            self._began = reading.time
        if isinstance(reading, Round):
            self._round = reading
            self._roster.add(reading)
            if self._focus not in self._roster.ranks:
                self._focus = self._named() or next(iter(self._roster.ranks), None)
        else:
            self._alone.add(reading)
        waits = isinstance(reading, Round) and not reading.nodes
        if due := reading.ended or waits or reading.time - self._judged >= every:
            self._judged = reading.time
        if due and self._is_live:
            self._latest = self._judge()
        return due

    def report(self) -> Report:
        summary, diagnosis = self._latest or self._judge()
        by_rank = {member.rank: member.summary for member in self._team.members}
        findings = [
            with_source(each, summary if each.rank is None else by_rank.get(each.rank, summary))
            for each in diagnosis.findings
        ]
        report = assemble(summary, diagnosis._replace(findings=findings), self._history.points)
        report = replace(report, stacks=stacks_of(summary, self._began_there))
        if not self._latest and report.steps and summary.pace.count:
            margin = margin_of_rate(summary.pace.count, summary.ledger)
            report = replace(report, steps=replace(report.steps, margin=margin))
        if self._round is None:
            return report
        return team_report(report, self._round, self._roster, self._team, self._focus)

    def lacks_evidence(self) -> str | None:
        """Why it cannot be judged yet, if more time would help."""
        summary, diagnosis = self._diagnose()
        if diagnosis.needs_longer:
            return diagnosis.summary
        if diagnosis.verdict in (*HANGS, "diverged", "starting"):
            return None
        return awaited(summary, is_healthy=diagnosis.verdict == "healthy")

    @property
    def losses(self) -> list[Loss]:
        """All that were last priced: of the job, and of the trainer that is shown."""
        of_the_job = self._latest[1] if self._latest else None
        both = filter(None, (self._shown_window.diagnosis, of_the_job))
        return list({loss.kind: loss for each in both for loss in each.losses}.values())

    @property
    def _shown_window(self) -> TickWindow:
        return self._focus.window if self._focus else self._alone

    @property
    def _began_there(self) -> float:
        """On the clock of the rank that is shown."""
        return (self._began or 0.0) - (self._focus.ahead if self._focus else 0.0)

    def _judge(self) -> tuple[Summary, Diagnosis]:
        summary, diagnosis = self._diagnose()
        window = self._shown_window
        if window.ticks and window.ticks[-1] is summary.ticks[-1]:
            self._history.update(window, self._began_there, summary, diagnosis.findings)
        return summary, diagnosis

    def _diagnose(self) -> tuple[Summary, Diagnosis]:
        if self._round is None:
            return self._alone.judge()
        self._team = self._roster.team(self._focus, everyone=not self._is_live or self._round.ended)
        if not self._team.members:
            return summary_of_nothing(self._round), without_ranks(self._round)
        diagnosis = diagnose_team(self._team, self._latest[1] if self._latest else None)
        self._focus = self._named() or self._most_telling(diagnosis)
        member = (self._focus and self._focus.member) or self._team.members[0]
        return member.summary, diagnosis

    def _named(self) -> WatchedRank | None:
        job = self._round.job if self._round and self._round.named else None
        return next((watched for watched in self._roster.ranks if watched.latest.job == job), None)

    def _most_telling(self, diagnosis: Diagnosis) -> WatchedRank | None:
        live = [s for s in self._roster.ranks if s.member and s.member.presence == "live"]
        leading = diagnosis.findings[0].rank if diagnosis.findings else None
        kept = (watched for watched in live if watched is self._focus)
        return next(
            (s for s in live if s.rank == leading), next(kept, next(iter(live), self._focus))
        )
