"""What an earlier release let into a recording or a JSON report goes no further."""

import json
from typing import get_args

import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.recordings import saved
from trainmon.recording.reader import Recording
from trainmon.render.formats import Format, render
from trainmon.replay.compare import compare
from trainmon.replay.files import load_report
from trainmon.replay.player import Player
from trainmon.schema.model_reading import ModelReading, PartLooks
from trainmon.schema.round import Node, Round
from trainmon.schema.tick import Job, SourceLine
from trainmon.sources.earlier import filtered_reading

OLD_COMMAND = "python a.py wandb.key=S3CRET --note 'S3CRET 846291' --passcode 846291 --lr 0.1"
OLD_SOURCE = ("S3CRET", '"""', "pin = 846291", "", "# S3CRET", "", 'get("S3CRET")  # S3CRET', "y()")
PARTS = tuple(PartLooks(f"heads{key}", "Net", 20) for key in ("", ".Zq7S3CRET", ".Zq8S3CRET"))


def ticks_with(command, around, seconds=10):
    places = {(frame.file, frame.line) for frame in t.LOADING if frame.line > 6}
    lines = tuple(SourceLine(*each, around[6], around=around) for each in sorted(places))
    ticks = t.scripted(lambda _: t.LOADING, seconds, rate=10)
    return [replace(each, job=Job(t.TRAINER, "h", command), lines=lines) for each in ticks]


def assert_clean(*records):
    assert "S3CRET" not in repr(records)
    assert "846291" not in repr(records)


@pytest.fixture
def recorded_by(tmp_path, monkeypatch):
    def recorded_by(version, ticks):
        monkeypatch.setattr("trainmon.recording.writer.__version__", version)
        return saved(ticks, tmp_path / f"{version}.tmon")

    return recorded_by


@pytest.mark.parametrize("seconds", [10, 700])
def test_a_recording_of_0_2_keeps_its_code_and_loses_its_strings(recorded_by, seconds):
    path = recorded_by("0.2.0", ticks_with(OLD_COMMAND, OLD_SOURCE, seconds))
    report, player = load_report(path), Player(Recording.open(path), None)
    player.move("end")
    assert_clean(report, player.report(), compare(report, report, ("a", "b")))
    assert_clean([render(report, format) for format in get_args(Format)])
    assert report.job.command == "python a.py wandb.key=*** --note … --passcode *** --lr 0.1"
    assert {each.location.text for each in report.hot_lines} - {None} == {'get("…")'}


def test_so_does_its_json_report(recorded_by, tmp_path):
    ticks = ticks_with(OLD_COMMAND, OLD_SOURCE)
    document = json.loads(render(t.report_of(ticks), "json"))
    del document["opportunities"]
    (path := tmp_path / "old.json").write_text(json.dumps(document))
    assert "S3CRET" in path.read_text()
    assert_clean(report := load_report(path))
    assert report.verdict == document["verdict"]


def test_a_node_that_0_2_named_by_its_prefix_is_renamed_in_sentences_too(recorded_by):
    name, problem = "kubectl --token=S3CRET exec pod-0", "It said: bad token S3CRET."
    failed = Node(name, state="failed", problem=problem)
    rounds = [
        Round(each.time, each.wall_time, each.job, (Node("gpu1 (2)", (each,)), failed))
        for each in t.job(t.COMPUTING)
    ]
    assert_clean(report := load_report(recorded_by("0.2.0", rounds)))
    assert [each.name for each in report.nodes] == ["gpu1 (2)", "kubectl --token=*** exec pod-0"]


def test_0_3_loses_only_its_codes_and_odd_names(recorded_by):
    kept = "python a.py /data/x '/data/my set' --run … -p… key=*** --lr 0.1"
    source = ("", "", "", "", "", "pin = 846291", 'get("…", batch["x"])')
    model = ModelReading(name="Net", looks=50, parts=PARTS)
    ticks = ticks_with(f"{kept} --db-pass2=846291 846291", source)
    ticks = [replace(each, model=model) for each in ticks]
    report = load_report(recorded_by("0.3.0", ticks))
    assert_clean(report, filtered_reading(ticks[-1], "0.3"))
    assert report.job.command == f"{kept} --db-pass2=*** …"
    names = {each.name for each in report.model.parts}
    assert sorted(each.rstrip("0123456789") for each in names) == ["heads", "heads.…", "heads.…"]


@pytest.mark.parametrize("version", ["0.2.0", "0.3.0"])
def test_a_recorded_glob_is_cut_short(recorded_by, version):
    command = " ".join(["python a.py", *(f"/data/{n}.jpg" for n in range(20_000))])
    report = load_report(recorded_by(version, ticks_with(command, OLD_SOURCE, seconds=3)))
    assert report.job.command.endswith(" …[+19998]")
    assert render(report, "text").count("\n") < 50
