"""The report as one HTML file, with no script and no network."""

from itertools import groupby

import jinja2

from trainmon import __version__, units
from trainmon.records.report import Report
from trainmon.report import course_wording, gpu_wording, rank_wording, wording
from trainmon.report.charts import Chart, charts_of
from trainmon.report.colours import CHART_COLOURS, PHASE_COLOURS


def render_html(report: Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("trainmon.report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    times = [point.seconds for point in report.history]
    return environment.get_template("report.html.jinja").render(
        report=report,
        version=__version__,
        units=units,
        wording=wording,
        course_wording=course_wording,
        gpu_wording=gpu_wording,
        rank_wording=rank_wording,
        phase_colours=PHASE_COLOURS,
        charted_seconds=times[-1] - times[0] if times else 0,
        charts=[
            (chart, CHART_COLOURS[name], _outlines(chart, times))
            for name, chart in charts_of(report).items()
        ],
    )


def _outlines(chart: Chart, times: list[float]) -> list[str]:
    """SVG polygons in a 100 by 40 box, one for each stretch of known values."""
    outlines = []
    span = (times[-1] - times[0] if times else 0) or 1
    pairs = zip(times, chart.values, strict=True)
    for known, stretch in groupby(pairs, key=lambda pair: pair[1] is not None):
        if known:
            points = [
                (100 * (time - times[0]) / span, 40 - 39 * min(1, (value or 0) / chart.top) - 1)
                for time, value in stretch
            ]
            closed = [(points[0][0], 40), *points, (points[-1][0], 40)]
            outlines.append(" ".join(f"{x:.2f},{y:.2f}" for x, y in closed))
    return outlines
