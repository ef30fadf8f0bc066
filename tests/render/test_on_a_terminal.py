"""The text report fits a terminal, and ends in what matters most."""

import pytest
from msgspec.structs import replace

from benchmarks.accuracy.storage import DEFAULT_FOLDER, capture_path, replay
from tests.support.processes import TRAINMON, trainmon
from tests.support.terminal import Terminal as Tmux
from trainmon.demo.scenarios import RECORDING
from trainmon.render import wording
from trainmon.render.layout import Terminal
from trainmon.render.text import render_text
from trainmon.replay.files import load_report

CAPTURES = [
    "checkpoint-hf-save-steps",
    "cpu_limited-affinity",
    "healthy-lightning",
    "loader_hang-forked-lock",
    "simulated-ranks-h100-straggler",
]


@pytest.fixture(scope="module", params=[None, *CAPTURES])
def report(request):
    name = request.param
    return replay(capture_path(DEFAULT_FOLDER, name))[1] if name else load_report(RECORDING)


def words(text):
    return " ".join(text.split())


def check_view(lines, report):
    view = words("\n".join(lines))
    assert f"{report.verdict}: {wording.headline(report)}" in view
    for finding in report.findings[:1]:
        assert wording.advice(finding)[0] in view
        assert finding.location is None or str(finding.location) in view


@pytest.mark.parametrize("columns", [60, 80, 200])
def test_only_a_path_is_ever_wider_than_the_terminal(report, columns):
    lines = render_text(report, Terminal(columns, 24)).splitlines()
    too_wide = [line.split() for line in lines if len(line) > columns]
    assert [each for each in too_wide if "/" not in each[-1] or each[2:]] == []


def test_a_tiny_terminal_still_gets_the_whole_verdict(report):
    assert wording.headline(report) in words(render_text(report, Terminal(1, 1)))


def test_the_verdict_the_line_and_the_first_action_stay_in_view(report):
    check_view(render_text(report, Terminal(80, 24)).splitlines()[-20:], report)


def test_they_are_repeated_after_a_finding_that_is_too_long():
    report = load_report(RECORDING)
    finding = replace(report.findings[0], evidence=[f"Fact {n}." for n in range(30)])
    report = replace(report, findings=[finding])
    lines = render_text(report, Terminal(80, 24)).splitlines()
    check_view(lines[-20:], report)
    assert "   - Fact 0." in lines


def test_piped_text_is_the_same_whatever_the_terminal():
    done = trainmon("report", RECORDING, env={"COLUMNS": "40", "LINES": "10"})
    assert done.stdout == render_text(load_report(RECORDING))
    assert done.stdout.startswith("slow_workers: ")


@pytest.mark.live
def test_on_a_real_terminal(tmp_path):
    terminal = Tmux(tmp_path, [*TRAINMON, "report", RECORDING])
    try:
        check_view(terminal.wait_for("exit status 0").splitlines(), load_report(RECORDING))
    finally:
        terminal.close()
