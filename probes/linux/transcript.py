"""Turns what a job wrote for a terminal into plain lines, with progress bars collapsed."""

import codecs
import re

MOST_LINES = 2000  # Dozens of screens, and with the next a few MB at most.
LONGEST_LINE = 1000  # Characters. An out-of-memory message of CUDA has about 700.
_LONGEST_ESCAPE = 256  # One that has not ended by then is given up, lest it swallow the log.
_HIGHEST_BAR = 100  # Lines that the cursor may go up, as a terminal stops it at its top.
_CONTROL = re.compile(
    r"\x1b\[(?P<count>[0-?]*)[ -/]*(?P<command>[@-~])"  # Colours, moves and erasures.
    rf"|\x1b[\]PX^_][^\x07\x1b\n]{{0,{_LONGEST_ESCAPE}}}(?:\x07|\x1b\\)"  # Titles and links.
    r"|\x1b[ -/]*[0-~]"
    r"|[\n\r]|\x08+|[\x00-\x07\x0b\x0c\x0e-\x1a\x1c-\x1f]+"
)
_UNFINISHED = re.compile(r"\x1b(?:\[[0-?]*[ -/]*|[\]PX^_][^\x07\x1b\n]*\x1b?|[ -/]*)\Z")


class Transcript:
    """Text at the start of a line replaces that line, so a bar leaves only its last state."""

    def __init__(self) -> None:
        self.dropped = 0
        self._lines = [""]
        self._row = 0
        self._at_start = True
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished = ""

    @property
    def lines(self) -> tuple[str, ...]:
        """Without the empty ones at the end."""
        end = len(self._lines)
        while end and not self._lines[end - 1].strip():
            end -= 1
        return tuple(self._lines[:end])

    def add(self, data: bytes) -> None:
        """It may end anywhere, also within a character or an escape."""
        text, self._unfinished = self._unfinished + self._decoder.decode(data), ""
        if cut := _UNFINISHED.search(text, max(0, len(text) - _LONGEST_ESCAPE)):
            text, self._unfinished = text[: cut.start()], cut[0]
        done = 0
        for control in _CONTROL.finditer(text):
            self._write(text[done : control.start()])
            self._obey(control)
            done = control.end()
        self._write(text[done:])
        self._drop_the_oldest()

    def interrupt(self, remark: str) -> None:
        """What comes next does not follow from what came before. The remark gets a line."""
        self._lines = [*self.lines, remark, ""]
        self._row, self._at_start, self._unfinished = len(self._lines) - 1, True, ""
        self._decoder.reset()
        self._drop_the_oldest()

    def _write(self, text: str) -> None:
        text = text[: LONGEST_LINE + 1]
        if not text.isprintable():
            text = "".join(filter(_is_shown, text))
        if not text:
            return
        line = (text if self._at_start else self._lines[self._row] + text).expandtabs()
        if len(line) > LONGEST_LINE:
            line = line[: LONGEST_LINE - 1] + "\N{HORIZONTAL ELLIPSIS}"
        self._lines[self._row], self._at_start = line, False

    def _obey(self, control: re.Match[str]) -> None:
        text, command, count = control[0], control["command"], control["count"]
        if text == "\n":
            self._go_to(self._row + 1)
        elif text == "\r" or command == "G":
            self._at_start = True
        elif text[0] == "\b":
            self._lines[self._row] = self._lines[self._row][: -len(text)]
        elif command in ("A", "F"):
            self._go_to(max(0, self._row - _distance(count), len(self._lines) - _HIGHEST_BAR))
        elif command in ("B", "E"):
            self._go_to(min(self._row + _distance(count), len(self._lines)))
        elif command == "K" and (self._at_start or count == "2"):
            self._lines[self._row] = ""
        elif command == "J" and count in ("", "0"):
            del self._lines[self._row + 1 :]

    def _go_to(self, row: int) -> None:
        if row == len(self._lines):
            self._lines.append("")
        self._row, self._at_start = row, True

    def _drop_the_oldest(self) -> None:
        if (extra := len(self._lines) - MOST_LINES) > 0:
            del self._lines[:extra]
            self._row, self.dropped = self._row - extra, self.dropped + extra


def _distance(count: str) -> int:
    return max(1, int(count[:4])) if count.isdigit() else 1


def _is_shown(char: str) -> bool:
    return char.isprintable() or char in "\t\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}"
