"""A reading that is intact as bytes, and still cannot be decoded."""

import gzip
import re
import sys

import pytest

from tests.support import ticks as t
from tests.support.recordings import recorded
from trainmon.recording import members
from trainmon.recording.reader import Recording
from trainmon.replay.files import load_report
from trainmon.replay.player import Player
from trainmon.sources.remote import RemoteSource
from trainmon.sources.routes import Route

TICKS = t.job(t.COMPUTING, seconds=22, samples=20)


def with_a_bad_tick(index, path):
    """Segments begin at 0, 4, 8, 12, 16 and 20 s, and the rest of that one is lost."""
    lines = gzip.decompress(recorded(TICKS)[0]).splitlines()
    place = [n for n, line in enumerate(lines) if b'"patch"' in line][index]
    lines[place] = re.sub(rb'"patch":.*', b'"patch":{"=":{"time":"noon"}}}', lines[place])
    path.write_bytes(b"".join(members.packed([each], b'"header"' in each) for each in lines))
    return path


@pytest.mark.parametrize(
    ("index", "skipped"),
    [(0, "from 0s to 4s"), (9, "from 8s to 12s"), (12, "from 11s to 16s"), (22, "after 21s")],
)
def test_a_report_and_a_replay_say_what_was_skipped(tmp_path, index, skipped):
    path = with_a_bad_tick(index, tmp_path / "a.tmon")
    note = f"The recording is damaged: the readings {skipped} were skipped."
    assert load_report(path).damage == [note]
    player = Player(Recording.open(path), None)
    player.move("end")
    assert note in player.report().notes


def test_a_replay_goes_on_with_the_very_next_tick(tmp_path):
    player = Player(Recording.open(with_a_bad_tick(9, tmp_path / "a.tmon")), None)
    player.seek(8)
    player.step()
    assert player.playback().position == 12


@pytest.mark.parametrize("index", [9, 22])
def test_a_node_that_sends_one_gets_a_note(tmp_path, index):
    path = with_a_bad_tick(index, tmp_path / "a.tmon")
    send = f"import sys; sys.stdout.buffer.write(open({str(path)!r}, 'rb').read())"
    *_, last = RemoteSource([Route("node", [[sys.executable, "-c", send]])])
    assert "Some of its readings could not be decoded, and were skipped." in last.nodes[0].notes
