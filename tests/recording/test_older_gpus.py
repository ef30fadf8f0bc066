"""A recording that 0.2.0 made of a hot, failing card in a container, and its report of it."""

from pathlib import Path

import msgspec
import pytest

from trainmon.recording.codec import Decoder
from trainmon.recording.format import Damaged, Record
from trainmon.recording.reader import Recording
from trainmon.replay.files import load_report
from trainmon.schema.gpu import GpuError
from trainmon.schema.tick import Tick

RECORDING = Path(__file__).with_name("format-1-gpu.tmon")


def test_it_gives_the_report_that_it_gave():
    now, then = load_report(RECORDING), load_report(RECORDING.with_suffix(".json"))
    assert (now.gpus, now.native, now.window) == (then.gpus, then.native, then.window)
    assert (now.verdict, now.findings[0].summary) == ("gpu_degraded", then.findings[0].summary)


def test_its_ticks_hold_what_the_raw_values_mean():
    *_, tick = (e for e in Recording.open(RECORDING).scan(ticks=True) if isinstance(e, Tick))
    marks = [(each.allowed, each.opened) for each in tick.gpus]
    assert marks == [(False, False), (True, True), (False, False)]
    assert set(tick.gpus[1].errors) == {
        GpuError(48, "Xid 48 (a memory error that ECC could not correct)", of_a_program=False),
        GpuError(31, "Xid 31 (an invalid memory access)", of_a_program=True),
    }


@pytest.mark.parametrize("gpus", [7, [7], [{"clock_reasons": "hot"}], [{"xids": [[]]}]])
def test_raw_values_of_the_wrong_type_are_damage(gpus):
    fields = {"time": 0, "wall_time": 0, "job": {"pid": 1, "host": "", "command": ""}, "lines": []}
    patch = msgspec.json.encode({"=": fields | {"gpus": gpus}})
    with pytest.raises(Damaged):
        Decoder(version=1).decode(Record(n=0, patch=msgspec.Raw(patch)))
