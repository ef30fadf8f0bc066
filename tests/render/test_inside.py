"""The trees and the opportunities, in every format, on the screen and in a comparison."""

import re

import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.insides import JITTER, RESIZE, loading, reading
from tests.support.screen import screen_of
from trainmon.render.comparison import render_comparison
from trainmon.render.formats import render
from trainmon.replay.compare import compare
from trainmon.schema.model import Model, ModelPart, Settings
from trainmon.schema.report import Opportunity, Speedup

HOSTILE = "<b>[/x]`|"
PARTS = [
    ModelPart("encoder", "Sequential", 0.9, 90.0),
    ModelPart("encoder.1", "Attention", 0.6, 60.0),
    ModelPart("encoder.0", HOSTILE, 0.3, 30.0),
    ModelPart("head", "Linear", 0.1, 10.0),
]
IDEA = Opportunity(
    kind="tf32", text="Allow TF32.", speedup=Speedup(1.2, 1.5), evidence=["Off."], price="Bits."
)
REPORT = replace(
    loading(reading()),
    model=Model("Net", 1_000_000, 500, "float32", "cpu", PARTS, "computing"),
    settings=Settings(compiled=False, threads=4),
    opportunities=[IDEA],
)
ON_A_GPU = replace(REPORT.model, device="cuda", time_is="launching or waiting")


@pytest.mark.parametrize("format", ["text", "md", "html"])
def test_every_format_has_them_and_may_be_replaced(format):
    text = render(REPORT, format)
    for words in ("Data pipeline", "1,000,000 parameters (500 train)", "Gains 1.2-1.5x", "Bits."):
        assert words in text
    assert re.search(r"(?s)encoder.*Attention.*head", text)
    assert "kernel time" not in text
    assert format != "html" or HOSTILE not in text
    assert "not kernel time" in " ".join(render(replace(REPORT, model=ON_A_GPU), format).split())


def test_the_views_are_trees_with_bars_at_80_by_24():
    model, data = screen_of(REPORT, keys="9"), screen_of(REPORT, keys="p")
    assert re.search(r"├ 1 +60% +60 ms ■+ +Attention", model)
    assert HOSTILE in model
    assert "Allow TF32." in model
    assert re.search(r"├ ColorJitter +90% +22 ms ■+ +1920x1080", data)
    assert re.search(r"ColorJitter +90% +22 ms ■+", screen_of(REPORT))


def test_every_tab_fits_and_tab_skips_absent_gpus():
    with_gpu = t.report_of(t.job(t.COMPUTING, gpus=(t.gpu(0.9),)))
    assert re.search(r"1 .*8 GPUs 9 Model 0 Data", screen_of(with_gpu))
    assert "Net, 1,000,000" in screen_of(REPORT, keys=("7", "tab"))
    assert "No forward pass has been seen" in screen_of(with_gpu, keys="m")


@pytest.mark.parametrize("format", ["text", "md"])
def test_a_comparison_names_what_changed_and_nothing_else(format):
    faster = {"encoder": 40.0, "encoder.1": 9.0, "encoder.0": 31.0, "head": 11.0}
    parts = [replace(each, ms_per_step=faster[each.name]) for each in PARTS]
    after = replace(
        REPORT,
        pipeline=[each for each in REPORT.pipeline if each.name == RESIZE.name],
        model=replace(REPORT.model, parts=parts),
        settings=Settings(compiled=True),
    )
    result = compare(REPORT, after, ("a", "b"))
    changed = result.stages, result.modules, result.settings
    assert [[e.name for e in each] for each in changed] == [
        [JITTER.name],
        ["encoder.1"],
        ["compiled"],
    ]
    text = render_comparison(result, format)
    assert re.search(r"Stage ColorJitter, ms a sample\W+22.5\W+not seen", text)
    assert compare(REPORT, replace(REPORT, pipeline=None), ("a", "b")).stages == []
