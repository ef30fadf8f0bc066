"""The help, and the question before a native dump."""

from collections.abc import Iterator
from typing import ClassVar

from textual.binding import BindingType
from textual.content import Content

from trainmon.render.gpu_wording import NATIVE_WARNING
from trainmon.schema.report import Report
from trainmon.tui.panel import Hint, Page
from trainmon.tui.text import BLANK, FIGURE, labelled, wrapped

_HELP = {
    "Keys": (
        ("1-9 0 Tab", "Change the view. Its own keys are in the last line."),
        ("o", "Follow the job's output, where that is a file. It is never saved or copied."),
        ("s", "Save an HTML report in the current folder."),
        ("c", "Copy the report as Markdown, through your terminal's clipboard (OSC 52)."),
        ("t", "Switch between the dark and the light theme."),
        ("n", "Take one native dump, to confirm a sync. It asks first, as that pauses the job."),
        ("space", "Pause the screen, or go on. Watching goes on meanwhile."),
        ("← →", "Go 10 s back or forward in time. With Shift, or , and . for 5 min."),
        ("[ ]", "Jump to the previous or the next stall."),
        ("- +", "Play slower or faster."),
        ("Home End", "Go to the start, or to the end and the live view."),
        ("q", "Quit. The job runs on."),
        ("Mouse", "Click views, findings, frames and headers. Hold Shift to select text."),
    ),
    "Words": (
        ("Verdict", "The costliest cause that the samples support, over the time shown top right."),
        ("Cost", "The share of wall time lost. The gain is the speed-up that a fix should bring."),
        ("Phase", "What the training thread does: waiting for data, forward, backward and so on."),
        ("Stacks", "Each bar is a call, beneath its caller. The wider, the more time it takes."),
        ("On", "What a line holds or waits for. Every gives its period, if it is a pause."),
        ("Trains", "Whether a line's work feeds the loss or the update."),
        ("Allowed", "What is left of the scheduler's time limit."),
        ("┊", "Where watching began. Left of it, a chart is from the job's own records."),
        ("Hot lines", "Your own lines, by the share of a worker's time."),
        ("Model", "Forward's time by module, children included. On a GPU it is the host's time."),
        ("Data", "Loading's time by stage, with the size of the images that each one gets."),
        ("Queued", "Ready to run, but waiting for a core."),
        ("-", "Not known, which is not the same as 0."),
    ),
}


class Help(Page):
    BINDINGS: ClassVar[list[BindingType]] = [("escape,?", "app.close")]
    HINTS: ClassVar[tuple[Hint, ...]] = (*Page.HINTS, ("Esc", "close"))
    TITLE = "Help"

    def all_lines(self, report: Report, width: int) -> Iterator[Content]:
        for title, entries in _HELP.items():
            yield from (Content.styled(title, FIGURE), *labelled(entries, width, 11), BLANK)


class NativeQuestion(Page):
    BINDINGS: ClassVar[list[BindingType]] = [("y", "app.take_native"), ("escape", "app.close")]
    HINTS: ClassVar[tuple[Hint, ...]] = (("y", "take it"), ("Esc", "leave the job alone"))
    TITLE = "Native dump"

    def all_lines(self, report: Report, width: int) -> Iterator[Content]:
        yield from (*wrapped(NATIVE_WARNING, width, style=FIGURE), BLANK)
        yield from wrapped("Press y to take it, or Esc to leave the job alone.", width)
