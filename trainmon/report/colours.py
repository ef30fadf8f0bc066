"""One colour for each phase and chart, on the screen and in HTML. Labels always go with them."""

from trainmon.records.report import Phase
from trainmon.report.charts import ChartName

PHASE_COLOURS: dict[Phase, str] = {
    "data": "#f0a050",
    "transfer": "#d8c860",
    "forward": "#60a8f0",
    "backward": "#a090f0",
    "optimizer": "#58c8b0",
    "sync": "#e880b8",
    "communication": "#70d0e8",
    "logging": "#b8d070",
    "checkpoint": "#e87870",
    "validation": "#88c880",
    "compile": "#c8a078",
    "other": "#98a0ac",
}
CHART_COLOURS: dict[ChartName, str] = {
    "steps": "#58c8b0",
    "gpu": "#88c880",
    "cpu": "#60a8f0",
    "disk": "#a090f0",
}
