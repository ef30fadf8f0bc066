"""Makes the pictures in the README and the docs, from one real run of the demo.

That of `top` is of real jobs on the simulated GPUs.

It needs tmux, Chromium and ChromeDriver.
"""

import re
import sys
import tempfile
from pathlib import Path

from camera import photograph, photograph_terminal

ASSETS = Path(__file__).resolve().parent
sys.path.insert(0, str(ASSETS.parent))

from tests.support.browser import chromium  # noqa: E402
from tests.support.crowd import SIXTEEN, crowd  # noqa: E402
from tests.support.processes import TRAINMON, wait_until  # noqa: E402
from tests.support.terminal import Terminal  # noqa: E402

SIZE, FOLDER = (110, 32), f"{ASSETS.parent}/"
TOP_SIZE = 110, 28
# The keys that lead to each picture, each with words that show that it has taken effect.
VIEWS = {
    "attach": [("1", "Data pipeline")],
    "findings": [("2", "What to do")],
    "timeline": [("3", "Stalls")],
    "data": [("0", "A sample")],
    "model": [("9", "parameters")],
    "stacks": [("4", "A worker"), ("w", "The trainer"), ("Down", "▶<module>"), ("Down", "▶train ")],
}


def charts_are_full(terminal):
    return len(re.findall("│ [⠁-⣿]", terminal.screen())) >= 2


def without_our_folder(screen):
    """The room that it took goes to the end of the text, so that borders stay in line."""
    return re.sub(rf"{re.escape(FOLDER)}(.*?)(?=  |\x1b)", rf"\1{' ' * len(FOLDER)}", screen)


def still_to_look_at(terminal):
    found = re.search(r"(\d+) to look at", terminal.screen())
    return int(found[1]) if found else 0


def photograph_top():
    with crowd(SIXTEEN) as (_, host), tempfile.TemporaryDirectory() as folder:
        terminal = Terminal(Path(folder), TRAINMON, TOP_SIZE, host)
        try:
            terminal.wait_for("to look at")
            for left in (8, 0):  # All of them take longer than one wait may.
                wait_until(lambda n=left: still_to_look_at(terminal) <= n, "verdicts", every=1)
            screen = terminal.screen("-e", "-N")
        finally:
            terminal.close()
    with chromium(scale=2) as page:
        photograph_terminal(page, screen, ASSETS / "top.png")


def photograph_one_job():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        terminal = Terminal(folder, [*TRAINMON, "demo"], SIZE)
        try:
            wait_until(lambda: charts_are_full(terminal), "the charts to fill")
            # The browser starts only afterwards, as its load would be part of the picture.
            screens = {}
            for picture, steps in VIEWS.items():
                for key, words in steps:
                    terminal.press(key)
                    terminal.wait_for(words)
                screens[picture] = without_our_folder(terminal.screen("-e", "-N"))
            terminal.press("s")
            terminal.wait_for("Saved")
        finally:
            terminal.close()
        with chromium(scale=2) as page:
            for picture, screen in screens.items():
                photograph_terminal(page, screen, ASSETS / f"{picture}.png")
            report = next(folder.glob("*.html"))
            report.write_text(report.read_text().replace(FOLDER, ""))
            page.get(report.as_uri())
            photograph(page, ASSETS / "report.png", (1010, 1620))


if __name__ == "__main__":
    photograph_top()
    photograph_one_job()
