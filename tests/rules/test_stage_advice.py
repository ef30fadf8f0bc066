"""What the loader's findings say once its stages are known."""

import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.insides import DECODING, FULL_HD, JITTER, RESIZE, loading, reading
from trainmon.schema.pipeline import StageCount
from trainmon.schema.samples import Frame
from trainmon.schema.setup import Option

STOCK = (
    *t.LOADING[:-1],
    Frame(f"{t.PYTHON}/site-packages/torchvision/datasets/folder.py", 5, "__getitem__"),
)


def in_the_trainer(pipeline, *above, stack=t.LOADING):
    shares = {stack: 0.8, t.FORWARD: 0.07, t.BACKWARD: 0.13}
    frames = tuple(Frame(f"{t.PYTHON}/site-packages/{file}", 1, name) for file, name in above)
    shares = {(*each[:1], *frames, *each[1:]): share for each, share in shares.items()}
    return loading(pipeline, shares, workers=0).findings[0]


def action(finding, words):
    return next((each for each in finding.actions if words in each.text), None)


def settings(finding):
    return {each.setting: each.value for each in finding.actions if each.setting}


def test_a_transform_on_large_images_gets_its_time_and_the_gain_of_cropping_first():
    report = loading(reading())
    assert [(e.name, e.share, e.ms_per_sample, e.input_size) for e in report.pipeline] == [
        ("ColorJitter", 0.9, 22.5, FULL_HD),
        ("Resize", 0.1, 2.5, FULL_HD),
    ]
    finding = report.findings[0]
    assert (
        "ColorJitter takes 22 ms a sample on 1920x1080 images that end as 224x224"
        in finding.summary
    )
    gain = action(finding, "Shrink first: run ColorJitter after").speedup
    # The trainer's own work is a fifth of the time.
    assert 3 < gain.low <= 5 <= gain.high <= 1.5 * gain.low


def test_a_stage_that_is_half_of_loading_cannot_gain_more_than_twice():
    finding = loading(reading(JITTER, DECODING)).findings[0]
    gain = action(finding, "Shrink first").speedup
    assert 1.4 < gain.low < 1.95 < gain.high < 2.4
    assert action(finding, "Store smaller files").speedup.low > gain.high


@pytest.mark.parametrize(
    ("stages", "advised"),
    [
        ([replace(JITTER, input_size=(224, 224)), RESIZE], False),
        ([replace(JITTER, name="RandomResizedCrop")], False),
        ([replace(JITTER, is_own=True)], False),
        ([JITTER, RESIZE], True),
        ([replace(JITTER, name="GaussianBlur"), RESIZE], False),
        ([replace(JITTER, name="RandomRotation"), RESIZE], False),
    ],
)
def test_cropping_first_is_only_for_a_stock_transform_that_goes_by_the_pixel(stages, advised):
    assert bool(action(loading(reading(*stages)).findings[0], "Shrink first")) == advised


def test_a_stock_data_set_is_traced_to_the_line_that_builds_it():
    pipeline = reading(DECODING, RESIZE, built_at=Frame("/work/run.py", 4, "<module>"))
    finding = in_the_trainer(pipeline, stack=STOCK)
    assert "Decoding 1920x1080 JPEG files takes 18 ms a sample" in finding.summary
    assert str(finding.location) == "run.py:4"
    assert str(in_the_trainer(pipeline).location) == "data.py:7"


def test_a_few_sightings_make_no_table():
    assert loading(reading(StageCount("decode", 5))).pipeline is None


@pytest.mark.parametrize(("value", "setting"), [(0, "--jobs"), (4, "num_workers")])
def test_a_flag_is_advised_only_if_its_value_reached_the_loader(value, setting):
    finding = in_the_trainer(reading(workers_flag=Option("--jobs", value)))
    assert list(settings(finding)) == [setting]


def test_each_framework_is_advised_in_its_own_words_and_never_in_vain():
    pipeline, keras = reading(DECODING), ("keras/src/backend/torch/trainer.py", "fit")
    adapters = "keras/src/trainers/data_adapters"
    yolo = in_the_trainer(pipeline, ("ultralytics/engine/trainer.py", "_do_train"))
    assert settings(yolo) == {"cache": "ram"}
    trainer = in_the_trainer(pipeline, ("transformers/trainer.py", "train"))
    assert list(settings(trainer)) == ["dataloader_num_workers"]
    for adapter, names in [
        ("py_dataset", ["workers"]),
        ("array_data", []),
        (None, ["num_workers"]),
    ]:
        frames = (Frame(f"{t.PYTHON}/site-packages/{adapters}/{adapter}_adapter.py", 1, "f"),)
        stack = (*t.LOADING[:-1], *frames * bool(adapter), t.LOADING[-1])
        assert list(settings(in_the_trainer(pipeline, keras, stack=stack))) == names


@pytest.mark.parametrize(("function", "lines"), [("ColorJitter.__call__", 0), ("augment", 1)])
def test_a_stage_is_given_one_share(function, lines):
    stack = (*t.LOADING, Frame("/work/augment.py", 7, function))
    evidence = in_the_trainer(reading(), stack=stack).evidence
    assert sum("ColorJitter" in each for each in evidence) == 1
    assert sum("of loading time goes to" in each for each in evidence) == lines
