"""A count is right or unknown with a note, and a name is shown only if it is harmless."""

import sys
from contextlib import suppress

import msgspec
import pytest

from tests.support import ticks
from tests.support.model_jobs import reader_of_model
from tests.support.processes import JOBS, Job, wait_until
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.training.sightings import reading_of
from trainmon.probes.training.stages import Sighting

LAYER = 64


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    job = Job([sys.executable, JOBS / "odd_models.py"], tmp_path_factory.mktemp("models"), {})

    def read(name, until=lambda _: True):
        reader = reader_of_model(job, name)

        def enough():
            with suppress(Unreadable):
                reader.look()
            return (reading := reader.reading()) and until(reading) and reading

        return wait_until(enough, "a reading", every=0.002), reader

    yield read
    job.end()


def notes_on(reading):
    return " ".join(ticks.report_of(ticks.job(ticks.COMPUTING, model=reading)).notes)


def test_a_long_chain_is_counted_and_its_names_stay_short(read):
    reading, reader = read("chain")
    assert (reading.parameters, reading.trainable_parameters) == (2 * LAYER, 2 * LAYER)
    assert "nested more deeply" in notes_on(reading)
    (tree,) = reader._forward.roots.trees
    assert len(set(tree.names.values())) < 100


@pytest.mark.parametrize(("name", "shown"), [("flat", "Net"), ("bare", "ModuleList")])
def test_too_many_modules_are_not_read(read, name, shown):
    reading, reader = read(name)
    assert (reading.name, reading.parameters, reading.trainable_parameters) == (shown, None, None)
    assert "more modules or parameters than trainmon reads" in notes_on(reading)
    assert sum(len(tree.names) for tree in reader._forward.roots.trees) < 10


@pytest.mark.parametrize(
    ("name", "count", "dtype"),
    [
        ("many_parameters", 50_500, "float32"),
        ("four_bit", 64 * 32, "nf4"),
        ("eight_bit", 64 * 32, "int8"),
    ],
)
def test_counts_that_can_be_known_are_exact(read, name, count, dtype):
    reading, _ = read(name)
    assert (reading.parameters, reading.dtype) == (LAYER + count, dtype)
    assert "counted" not in notes_on(reading)


@pytest.mark.parametrize(
    ("name", "note"),
    [("packed_parameter", "packed"), ("packed_buffer", "packed"), ("sliced", "only a slice")],
)
def test_other_counts_are_unknown_with_a_note(read, name, note):
    reading, _ = read(name)
    assert (reading.parameters, reading.trainable_parameters) == (None, None)
    assert reading.device == "cpu"
    assert note in notes_on(reading)


def test_hidden_keys_stay_distinct(read):
    reading, _ = read("keyed", lambda each: len(each.parts) == 4 and each.inputs)
    assert {part.name for part in reading.parts} == {"heads", "heads.netG", "heads.…1", "heads.…2"}
    assert [each.name for each in reading.inputs] == ["batch.netG", "batch.…1", "batch.…2"]
    assert not any(each in msgspec.json.encode(reading) for each in (b"zq7", b"4815162"))


def test_transforms_that_are_nested_deeply_take_few_rows():
    (stage,) = reading_of([Sighting("Resize", within=("Compose",) * 900)], None).stages
    assert stage.within == ("Compose",) * 7 + ("(nested deeper)",)
