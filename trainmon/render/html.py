"""The report as one HTML file that needs no network. Only zooming and searching need its script."""

import base64
import hashlib
from importlib.resources import files

import jinja2

from trainmon import __version__, units
from trainmon.render import inside, rank_wording, tables, timeline_wording, wording
from trainmon.render.breakdown import breakdown
from trainmon.render.charts import lanes_of
from trainmon.render.colours import palette
from trainmon.render.drawings import Axis, RunAxis, boxes
from trainmon.render.flame import call_tree
from trainmon.render.run_charts import run_charts, run_span
from trainmon.schema.report import Report

_LONGEST_TEXT, _MOST_ROWS, _MOST_MODULES = 2000, 600, 40


def render_html(report: Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("trainmon.render", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value[:_LONGEST_TEXT] if type(value) is str else value,
    )
    script = (files("trainmon.render") / "report.js").read_text(encoding="utf-8")
    stacks = report.stacks
    profiles = {"Trainer": stacks.trainer, "Workers": stacks.workers} if stacks else {}
    return environment.get_template("report.html.jinja").render(
        report=report,
        version=__version__,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        palette=palette,
        units=units,
        tables=tables,
        inside=inside,
        most_rows=_MOST_ROWS,
        most_modules=_MOST_MODULES,
        wording=wording,
        timeline_wording=timeline_wording,
        rank_wording=rank_wording,
        breakdown=breakdown(report),
        axis=Axis(report.history),
        lanes=lanes_of(report),
        run_axis=RunAxis(*run_span(report)),
        run_charts=run_charts(report),
        flames={
            name: {each: boxes(call_tree(shares, stacks.code_root, each)) for each in (True, False)}
            for name, shares in profiles.items()
            if shares and stacks
        },
    )
