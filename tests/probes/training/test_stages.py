"""Names the stage that a real process stands in, on each version of Python here."""

import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.probes.cpython.test_objects import python_of
from tests.support.processes import line_of, script_path
from trainmon.probes.cpython.frames import Frames
from trainmon.probes.cpython.interpreter import find_interpreter
from trainmon.probes.cpython.layouts import LAYOUTS
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.linux.target import find_target
from trainmon.probes.source.builders import read_builders
from trainmon.probes.source.reader import SourceReader
from trainmon.probes.training.construction import Construction
from trainmon.probes.training.sightings import Sightings
from trainmon.probes.training.stages import Sighting, Stages
from trainmon.schema.pace import Loader
from trainmon.schema.progress import CounterReading, LoopCounter
from trainmon.schema.setup import Option

FETCH = Path(find_spec("torch").origin).parent / "utils/data/_utils/fetch.py"
PHOTO = """
import runpy, sys, time, numpy
from PIL import Image
def warp(sample):
    print("ready", flush=True)
    time.sleep(600)
Image.new("RGB", (300, 200)).save("photo.jpg")
class Items:
    def __getitem__(self, index):
        if index == 0:
            return numpy.zeros((24, 32, 3)), 0
        photo = Image.open("photo.jpg")
        if sys.argv[2] == "decode":
            photo.load_read = warp
        warp({"photo": photo, "array": {"image": numpy.array(photo)}}[sys.argv[2]])
runpy.run_path(sys.argv[1])["_MapDatasetFetcher"](Items(), True, None, False).fetch([0, 1])
"""


def look_at(job):
    interpreter = find_interpreter(job.ready().pid)
    frames = Frames(interpreter.objects)
    stack = frames.of_thread(interpreter.threads()[0])
    return frames, stack, Stages(frames, lambda frame: None).of_stack(stack)


@pytest.mark.parametrize("minor", LAYOUTS)
def test_a_transform_is_named_by_its_class_with_the_lines_that_build_it(launch, minor):
    job = launch(python_of(minor), script_path("stages.py"), FETCH, "nested", "-j", "2")
    frames, stack, seen = look_at(job)
    assert (seen.stage, seen.within) == ("Warp", ("Items.__getitem__", "Chain"))
    assert seen.data_set == "Items"
    built = Construction(frames, stack, SourceReader(find_target(job.pid)))
    assert built.line_that_builds("Items").line == line_of("stages.py", "data = Items(steps)")
    assert built.line_that_builds("Flip") is None
    assert built.workers_flag == Option("--jobs", 2)


@pytest.mark.parametrize(
    ("how", "stage"),
    [
        ("function", "denoise"),
        ("stream", "denoise"),
        ("collate", "collate"),
        ("collate a stream", "collate"),
    ],
)
def test_functions_and_collation_are_stages(launch, how, stage):
    assert look_at(launch(sys.executable, script_path("stages.py"), FETCH, how))[2].stage == stage


@pytest.mark.parametrize("minor", LAYOUTS)
@pytest.mark.parametrize(
    ("how", "stage"),
    [("helped class", "Warp"), ("helped function", "denoise")],
)
def test_helper_functions_do_not_hide_a_transform(launch, minor, how, stage):
    seen = look_at(launch(python_of(minor), script_path("stages.py"), FETCH, how))[2]
    assert seen.stage == stage
    assert seen.within == ("Items.__getitem__", "Helped")


@pytest.mark.parametrize(
    ("what", "stage"), [("photo", "warp"), ("array", "warp"), ("decode", "decode")]
)
def test_sizes_are_width_by_height_going_in_and_coming_out(launch, what, stage):
    seen = look_at(launch(sys.executable, "-c", PHOTO, FETCH, what))[2]
    assert (seen.stage, seen.input_size, seen.sample_size) == (stage, (300, 200), (32, 24))
    assert seen.format == ("JPEG" if what == "decode" else None)


def test_a_frame_whose_memory_was_reused_names_no_stage(launch):
    script = PHOTO.replace(
        "        photo = Image.open", "        self = ()\n        photo = Image.open"
    )
    with pytest.raises(Unreadable):
        look_at(launch(sys.executable, "-c", script, FETCH, "photo"))


def test_what_loads_during_validation_is_left_out():
    held_out = LoopCounter("a.py", "f", "i", 0, length=9, loader=Loader(8), data=1)
    training = replace(held_out, length=90, data=2, learns=True)
    in_a_wrapper = replace(training, function="__iter__", data=3, learns=False)
    sightings = Sightings()
    sightings.follow(
        [CounterReading(0, (training, held_out)), CounterReading(2, (training, in_a_wrapper))]
    )
    sightings.add(1, 0, Sighting("CenterCrop"))
    sightings.add(3, 0, Sighting("RandomCrop"))
    assert sightings.of_training() == [Sighting("RandomCrop")]


def test_an_option_that_the_code_changes_is_known_to_be():
    source = "p.add_argument('--num-workers')\nargs.num_workers //= 8\n"
    builders = read_builders(source)
    assert (builders.flags, builders.assigned) == (
        {"num_workers": "--num-workers"},
        {"num_workers"},
    )
