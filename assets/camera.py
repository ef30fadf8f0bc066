"""Photographs a web page, or a terminal by way of one."""

import base64
import html
import io

from PIL import Image
from rich.cells import cell_len
from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

_CELL = 9, 18
_MARGIN = 10
_PLAIN = TerminalTheme((20, 23, 28), (208, 214, 222), [(128, 128, 128)] * 8)
_BLOCKS = " ▁▂▃▄▅▆▇█"
_STYLE = f"""body {{ margin: 0; padding: {_MARGIN}px }}
body {{ font: 15px/{_CELL[1]}px 'DejaVu Sans Mono', monospace }}
div, span {{ display: flex; height: {_CELL[1]}px; white-space: pre }}
i {{ flex: none; width: {_CELL[0]}px; font-style: normal }}"""


def photograph(page, picture, size):
    view = {"width": size[0], "height": size[1], "deviceScaleFactor": 0, "mobile": False}
    page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", view)
    with Image.open(io.BytesIO(page.get_screenshot_as_png())) as image:
        image.convert("RGB").quantize(dither=Image.Dither.NONE).save(picture, optimize=True)


def photograph_terminal(page, screen, picture):
    """`screen` is text with its escape codes. It is drawn cell by cell, as a terminal would."""
    console, lines = Console(width=1000), Text.from_ansi(screen.rstrip("\n")).split()
    rows = [list(line.render(console)) for line in lines]
    ground = next((s.style.bgcolor for s in rows[0] if s.style and s.style.bgcolor), None)
    background = (
        ground.get_truecolor(_PLAIN, foreground=False) if ground else _PLAIN.background_color
    )
    body = "".join(f"<div>{''.join(map(_span, row))}</div>" for row in rows)
    document = f'<meta charset="utf-8"><style>{_STYLE}</style>'
    document += f'<body style="background:{background.hex}">{body}'
    page.get(f"data:text/html;base64,{base64.b64encode(document.encode()).decode()}")
    columns = max(line.cell_len for line in lines)
    photograph(
        page, picture, (columns * _CELL[0] + 2 * _MARGIN, len(rows) * _CELL[1] + 2 * _MARGIN)
    )


def _span(segment):
    style = segment.style
    ink, ground = _PLAIN.foreground_color.hex, _PLAIN.background_color.hex
    if style and style.color:
        ink = style.color.get_truecolor(_PLAIN).hex
    if style and style.bgcolor:
        ground = style.bgcolor.get_truecolor(_PLAIN, foreground=False).hex
    if style and style.reverse:
        ink, ground = ground, ink
    weight = "bold" if style and style.bold else "normal"
    cells = "".join(map(_cell, segment.text))
    return f'<span style="color:{ink};background:{ground};font-weight:{weight}">{cells}</span>'


def _cell(char):
    if (eighths := _BLOCKS.find(char)) > 0:
        fill = f"linear-gradient(0deg,currentColor {12.5 * eighths}%,#0000 0)"
        return f'<i style="background:{fill}"></i>'
    if "\u2800" <= char <= "\u28ff":  # Braille comes from another font.
        return f'<i style="transform:scale(0.85,1.2)">{char}</i>'
    return f'<i style="width:{cell_len(char) * _CELL[0]}px">{html.escape(char)}</i>'
