from pathlib import Path

from trainmon.render.formats import render
from trainmon.replay.compare import compare
from trainmon.replay.files import load_report

RECORDING = Path(__file__).parents[1] / "recording" / "format-1.tmon"


def test_a_comparison_tells_of_a_cut_recording_and_of_its_saved_report(tmp_path):
    (cut := tmp_path / "cut.tmon").write_bytes(RECORDING.read_bytes()[:-400])
    (saved := tmp_path / "cut.json").write_text(render(load_report(cut), "json"))
    before, after = compare(load_report(cut), load_report(saved), ("a", "b")).notes
    assert before.removeprefix("Before") == after.removeprefix("After")
    assert "cut off" in before
    assert '"damage"' not in saved.read_text()
