import math
from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.recordings import in_memory, recorded
from tests.support.rounds import rank, rounds
from trainmon.recording.reader import Recording
from trainmon.recording.stream import Stream
from trainmon.replay.files import load_report

JOB = rounds([rank(t.training)] * 3, a_node=2)


def test_rounds_come_back_as_they_were():
    late = JOB[3].nodes[1].ticks + JOB[4].nodes[1].ticks
    job = JOB.copy()
    for time, ticks in ((3, ()), (4, late)):
        job[time] = replace(
            job[time], nodes=(job[time].nodes[0], replace(JOB[3].nodes[1], ticks=ticks))
        )
    assert list(Recording(in_memory(recorded(job)[0])).ticks(0, math.inf)) == job


@pytest.mark.parametrize("size", [1, 100, 1 << 20])
def test_a_stream_is_read_in_any_pieces_behind_a_banner(size):
    banner, stream = b"Last login: today \x1f\x8b\n", Stream()
    data = banner + recorded(JOB[:3])[0]
    pieces = (data[at : at + size] for at in range(0, len(data), size))
    assert [reading for piece in pieces for reading in stream.feed(piece)] == JOB[:3]
    assert (stream.preamble, stream.finished) == (banner, True)


def test_a_recording_of_format_2_opens_whole():
    """Never make this file anew: it stands for those that people have kept."""
    report = load_report(Path(__file__).with_name("format-2.tmon"))
    assert (report.verdict, report.findings[0].rank, report.notes) == ("straggler", 1, [])
    assert [row.verdict for row in report.ranks] == ["healthy", "loader_in_main"]
