"""The flame graph, with its callers on top."""

from typing import ClassVar

from textual.actions import SkipAction
from textual.binding import BindingType
from textual.content import Content
from textual.events import Click, Key

from trainmon.render import wording
from trainmon.render.flame import Call, call_tree
from trainmon.schema.detail import Stacks, excerpt_at
from trainmon.schema.report import Report
from trainmon.schema.samples import Stack
from trainmon.tui.flame_boxes import Path, ScreenBox, call_at, drawn, levels_of, living
from trainmon.tui.panel import UP_AND_DOWN, Hint, Panel
from trainmon.tui.source import excerpt_lines
from trainmon.tui.text import BLANK, FIGURE, LABEL, WARNING, wrapped
from trainmon.units import percent

_DESCRIPTION = 3
_HOW_TO_READ = (
    "Each bar is a call, beneath its caller, and as wide as its share of the time. Your own lines "
    "end in a file and a number. Move to one to see its source."
)


class FlameGraph(Panel):
    BINDINGS: ClassVar[list[BindingType]] = [
        *UP_AND_DOWN,
        ("left", "sideways(-1)"),
        ("right", "sideways(1)"),
        ("enter", "zoom"),
        ("escape,backspace", "back"),
        ("/", "search"),
        ("w", "switch_process"),
        ("l", "fold"),
    ]

    def __init__(self, passive: bool = False) -> None:
        super().__init__()
        self._passive = passive
        self._of_workers: bool | None = None
        """Until the user chooses, whoever the first finding blames."""
        self._folded, self._typing, self._query = True, False, ""
        self._zoom: Path = ()
        self._chosen: Path = ()
        self._levels: list[list[ScreenBox]] = []
        self._first_level = 0

    @property
    def hints(self) -> tuple[Hint, ...]:
        if self._typing:
            return (("Enter", "done"), ("Esc", "cancel"))
        has_workers = bool(self.report and self.report.stacks and self.report.stacks.workers)
        return (
            ("←↑↓→", "move"),
            ("Esc", "back") if self._zoom or self._query else ("Enter", "zoom"),
            ("/", "search"),
            *((("w", "trainer" if self._shows_workers else "workers"),) if has_workers else ()),
            ("l", "libraries"),
        )

    def take_text(self, key: Key) -> bool:
        if not self._typing or key.key == "ctrl+c":
            return False
        self._typing = key.key not in ("enter", "escape")
        if key.key in ("escape", "backspace"):
            self._query = self._query[:-1] if key.key == "backspace" else ""
        elif key.is_printable and key.character:
            self._query += key.character
        return True

    def action_search(self) -> None:
        self._typing, self._query = True, ""

    def action_switch_process(self) -> None:
        self._of_workers = not self._shows_workers
        self._zoom = self._chosen = ()

    def action_fold(self) -> None:
        self._of_workers, self._folded = self._shows_workers, not self._folded
        self._zoom = self._chosen = ()

    def action_zoom(self) -> None:
        self._zoom = self._chosen

    def action_back(self) -> None:
        if self._query:
            self._query = ""
        elif self._zoom:
            self._zoom = ()
        else:
            raise SkipAction  # The key is then the app's.

    def action_step(self, by: int) -> None:
        if by < 0:
            self._chosen = self._chosen[:-1]
            self._zoom = self._zoom[: len(self._chosen)]
            return
        depth = len(self._chosen)
        below = [box for level in self._levels[depth + 1 : depth + 2] for box in level]
        if own := [box for box in below if box.path[:depth] == self._chosen]:
            self._chosen = max(own, key=lambda box: box.call.share).path

    def action_sideways(self, by: int) -> None:
        paths = [box.path for level in self._levels[len(self._chosen) :][:1] for box in level]
        if self._chosen in paths:
            self._chosen = paths[(paths.index(self._chosen) + by) % len(paths)]

    def on_click(self, event: Click) -> None:
        if (at := event.get_content_offset(self)) is not None and not self._passive:
            for level in self._levels[self._first_level + at.y :][:1]:
                for box in (each for each in level if each.left <= at.x < each.right):
                    self._zoom = self._chosen = box.path
            self.redraw()

    def lines(self, report: Report, width: int, height: int) -> list[Content]:
        whose = "A worker's stacks" if self._shows_workers else "The trainer's stacks"
        if not (stacks := report.stacks):
            self.entitle("Stacks")
            return no_stacks(report, width)
        root = call_tree(self._shares(stacks), stacks.code_root, self._folded)
        self._zoom, self._chosen = living(root, self._zoom), living(root, self._chosen)
        self._levels = levels_of(root, self._zoom, width)
        room = max(1, height - (0 if self._passive else _DESCRIPTION))
        # Follow the choice down a deep stack. A passive graph shows the innermost, which tell most.
        deepest = len(self._levels) if self._passive else len(self._chosen) + 1 + room // 3
        self._first_level = max(0, min(deepest, len(self._levels)) - room)
        more = len(self._levels[self._first_level + room :])
        libraries = f"libraries {'folded' if self._folded else 'shown'}"
        self.entitle(
            wording.of_rank(whose, report), f"{libraries}{f', {more} levels more' * bool(more)}"
        )
        chosen = None if self._passive else self._chosen
        rows = [
            drawn(each, chosen, self._query) for each in self._levels[self._first_level :][:room]
        ]
        if self._passive:
            return rows
        return rows + self._description(root, stacks, width, height - len(rows))

    @property
    def _shows_workers(self) -> bool:
        if not (self.report and self.report.stacks and self.report.stacks.workers):
            return False
        source = next((each.source for each in self.report.findings), None)
        blamed = source is not None and source.of == "worker"
        return blamed if self._of_workers is None else self._of_workers

    def _shares(self, stacks: Stacks) -> list[tuple[Stack, float]]:
        return stacks.workers if self._shows_workers else stacks.trainer

    def _description(self, root: Call, stacks: Stacks, width: int, room: int) -> list[Content]:
        if self._typing or self._query:
            matches = f"  {percent(root.matching(self._query))} of the time matches (*)"
            search = f"/{self._query}{'_' * self._typing}"
            lines = [Content.assemble((search, FIGURE), (matches * bool(self._query), LABEL))]
        else:
            lines = [BLANK]
        call = call_at(root, self._chosen)
        place = f"  {call.frame.file}:{call.frame.line}" if call.frame else ""
        lines.append(
            Content.assemble((f"{percent(call.share)} ", FIGURE), call.label, (place, LABEL))
        )
        if call.frame:
            source = excerpt_at(
                call.frame.file, call.frame.line, stacks.lines, self._shares(stacks)
            )
            return lines + excerpt_lines(source, call.frame.line, max(1, room - 2), width)
        return lines + wrapped(_HOW_TO_READ, width, style=LABEL)


def no_stacks(report: Report, width: int) -> list[Content]:
    reason = report.stacks_problem or "No stacks have been sampled yet."
    return wrapped(reason, width, style=WARNING)
