import sys
from contextlib import suppress

import msgspec
import pytest

from tests.support.model_jobs import reader_of_model
from tests.support.processes import JOBS, Job, wait_until
from trainmon.probes.cpython.memory import Unreadable

LAYERS = 2 * (128 * 128 + 128)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    job = Job([sys.executable, JOBS / "models.py"], tmp_path_factory.mktemp("models"), {})

    def read(name, until=lambda _: True, lines=1):
        before = len(job.output())
        reader = reader_of_model(job, name)

        def enough():
            with suppress(Unreadable):
                reader.look()
            reading = reader.reading()
            if len(job.output()) < before + lines:
                return None
            return reading and reading.looks >= 60 and until(reading) and reading

        return wait_until(enough, "enough looks", every=0.002)

    yield read
    job.end()


def test_a_wrapped_model_with_tied_and_frozen_weights(read):
    reading = read("tied", lambda each: {"body", "head"} <= {part.name for part in each.parts})
    assert (reading.name, reading.wrappers) == ("Tied", ("DistributedDataParallel",))
    assert reading.parameters == 100 * 128 + LAYERS
    assert reading.trainable_parameters == 100 * 128 + LAYERS // 2
    assert (reading.dtype, reading.device) == ("float32", "cpu")
    assert {("body", "Sequential"), ("head", "Linear")} <= {(p.name, p.type) for p in reading.parts}
    assert [(each.name, each.shape, each.dtype) for each in reading.inputs[:2]] == [
        ("input_ids", (8, 32), "int64"),
        ("attention_mask", (8, 32), "int64"),
    ]
    padding = reading.tokens.padding
    assert (padding.share, padding.beyond_longest, reading.tokens.per_batch) == (0.75, 0.625, 64)
    assert b"private" not in msgspec.json.encode(reading)


@pytest.mark.parametrize("name", ["two_masks", "two_calls", "calls_in_a_loop"])
def test_tokens_and_padding_are_those_of_the_whole_step(read, name):
    tokens = read(name, lambda each: each.looks >= 150 and each.tokens.per_batch).tokens
    assert tokens.widths == (16, 64)
    assert tokens.padding.share == pytest.approx(1 - (16 + 8) / (16 + 64), abs=0.08)
    assert tokens.per_batch == pytest.approx(4 * (16 + 8), rel=0.05)


def test_rows_that_two_models_get_count_once(read):
    assert read("distilled", lambda each: each.tokens.per_batch).tokens.per_batch == 4 * 8


def test_a_batch_that_is_an_object_shows_its_tensors_and_not_those_of_the_loss(read):
    inputs = read("batch_object").inputs
    assert [(each.name, each.shape) for each in inputs] == [("batch.points", (256, 128))]


def test_models_that_train_in_turns_are_each_a_part(read):
    reading = read("adversaries", lambda each: each.trainable_parameters == 2 * LAYERS)
    assert (reading.name, reading.parameters) == ("2 x Sequential", 2 * LAYERS)
    tops = [part for part in reading.parts if "." not in part.name]
    assert {part.name for part in tops} == {"maker", "critic"}
    assert sum(part.looks for part in tops) == reading.looks


def test_a_bare_list_of_recomputed_blocks(read):
    reading = read("recomputed", lambda each: each.settings.optimizer)
    assert (reading.name, reading.parameters) == ("ModuleList", 2 * LAYERS)
    assert reading.checkpointed_looks >= 0.9 * reading.looks
    assert reading.settings.optimizer_implementation == "fused"
    assert (reading.settings.tf32, reading.settings.cudnn_benchmark) == (False, False)


def test_a_copy_that_only_validates_is_no_part_of_the_model(read):
    assert read("averaged", lines=2).parameters == LAYERS


def test_switches_and_autocast(read):
    settings = read("switched", lambda each: each.settings.precision).settings
    assert (settings.precision, settings.threads) == ("mixed", 1)
    assert (settings.tf32, settings.cudnn_benchmark, settings.deterministic) == (True, True, False)


@pytest.mark.parametrize(
    ("name", "is_offered"), [("attending", True), ("capped", False), ("returning_weights", False)]
)
def test_sdpa_is_a_trait_only_where_it_would_compute_the_same(read, name, is_offered):
    reading = read(name)
    assert (reading.settings.attention, "sdpa" in reading.traits) == ("eager", is_offered)
