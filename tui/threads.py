"""Each thread's latest stack."""

from collections.abc import Iterator
from typing import ClassVar

from textual.binding import BindingType
from textual.content import Content

from trainmon.render.flame import steps_of
from trainmon.render.threads import SampledThread, latest_of
from trainmon.schema.report import Report
from trainmon.tui.flame import no_stacks
from trainmon.tui.panel import Hint, Page
from trainmon.tui.text import BLANK, CODE, FIGURE, LABEL
from trainmon.units import duration

_MOST_GROUPS = 50


class Threads(Page):
    BINDINGS: ClassVar[list[BindingType]] = [("l", "fold")]
    HINTS: ClassVar[tuple[Hint, ...]] = (*Page.HINTS, ("l", "libraries"))
    TITLE = "Each sampled thread's latest stack, innermost last"
    _folded = True

    def action_fold(self) -> None:
        self._folded = not self._folded

    def all_lines(self, report: Report, width: int) -> Iterator[Content]:
        if not (stacks := report.stacks):
            yield from no_stacks(report, width)
            return
        texts = {(each.file, each.line): each.text for each in stacks.lines}
        alike: dict[object, list[SampledThread]] = {}
        for track in latest_of(stacks):
            alike.setdefault((track.role, track.samples[0].stack), []).append(track)
        for first, *others in list(alike.values())[:_MOST_GROUPS]:
            age = duration(max(0.0, stacks.end - stacks.began - first.samples[0].end))
            more = f"  and {len(others)} alike" * bool(others)
            yield Content.assemble((first.title, FIGURE), (f"{more}  {age} ago", LABEL))
            steps = steps_of(first.samples[0].stack, stacks.code_root, self._folded)
            room = max((len(each.label) for each in steps if each.own), default=0)
            for step in steps:
                text = texts.get((step.frame.file, step.frame.line), "") if step.frame else ""
                yield Content.assemble(
                    (f"  {step.label:<{room}}  ", "" if step.own else LABEL), (text, CODE)
                )
            yield BLANK
        if more_groups := len(alike) - _MOST_GROUPS if len(alike) > _MOST_GROUPS else 0:
            yield Content.styled(f"and {more_groups} more stacks", LABEL)
