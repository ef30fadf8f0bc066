"""Makes the README's pictures from a real run of the demo. It needs tmux and Chromium."""

import io
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from rich.console import Console
from rich.text import Text

ASSETS = Path(__file__).resolve().parent
sys.path.insert(0, str(ASSETS.parent))

from tests.support.processes import TRAINMON, wait_until  # noqa: E402
from tests.support.terminal import Terminal  # noqa: E402

SIZE = (100, 30)
PAGE = """<meta charset="utf-8"><body style="margin:0;background:#14171c;color:#d0d6de">
<pre style="margin:12px;font:15px/18px 'DejaVu Sans Mono',monospace">{code}</pre>"""


def photograph(page, picture, size):
    browser = shutil.which("chromium") or sys.exit("Chromium is not on PATH.")
    quiet = ("background-networking", "component-update", "sync", "quic", "gpu")
    with tempfile.TemporaryDirectory() as profile:
        command = [browser, "--headless", "--no-first-run", "--hide-scrollbars"]
        command += [f"--disable-{feature}" for feature in quiet]
        command += ["--no-sandbox"] if os.geteuid() == 0 else []
        # The window must be taller than the picture, as some of it goes to the browser's frame.
        command += [f"--user-data-dir={profile}", f"--window-size={size[0]},{size[1] + 200}"]
        command += ["--force-device-scale-factor=2", f"--screenshot={picture}", page.as_uri()]
        subprocess.run(command, check=True, capture_output=True)
    with Image.open(picture) as image:
        image.crop((0, 0, 2 * size[0], 2 * size[1])).save(picture, optimize=True)


def photograph_terminal(terminal, size, folder, picture):
    console = Console(record=True, width=size[0], file=io.StringIO(), color_system="truecolor")
    console.print(Text.from_ansi(terminal.screen("-e", "-N").rstrip("\n")), no_wrap=True)
    page = console.export_html(inline_styles=True, code_format=PAGE)
    # Braille comes from another font, whose cells are wider.
    cell = '<span style="display:inline-block;width:1ch;transform:scale(1,1.15)">{}</span>'
    page = "".join(cell.format(char) if "\u2800" <= char <= "\u28ff" else char for char in page)
    (folder / "screen.html").write_text(page)
    photograph(folder / "screen.html", picture, (round(size[0] * 9.03) + 24, size[1] * 18 + 24))


def charts_are_full(terminal):
    return any("│ ⣿" in line for line in terminal.screen().splitlines())


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        terminal = Terminal(folder, [*TRAINMON, "demo"], SIZE)
        try:
            wait_until(lambda: charts_are_full(terminal), "the charts to fill")
            photograph_terminal(terminal, SIZE, folder, ASSETS / "attach.png")
        finally:
            terminal.close()


if __name__ == "__main__":
    main()
