"""Which files `-o` may replace."""

import json
import re
from functools import cache
from pathlib import Path
from typing import get_args

import pytest

from trainmon.errors import UserError
from trainmon.render.comparison import render_comparison
from trainmon.render.formats import Format, render
from trainmon.render.save import check_writable, save_as
from trainmon.replay.compare import compare
from trainmon.replay.files import load_report

KEPT = Path(__file__).parents[1] / "recording"
KINDS = [*get_args(Format), "comparison text", "comparison md", "comparison json"]
EDITS = {
    "a line before": lambda text: f"Mine\n{text}",
    "a line after": lambda text: f"{text}Mine\n",
    "a long log after": lambda text: text + "loss 0.31\n" * 99,
    "a word within": lambda text: text.replace("r", "r (ask Ops)", 1),
    "one digit": lambda text: text.replace("1", "2", 1),
    "twice": lambda text: text * 2,
    "cut short": lambda text: text[:-1],
}


@cache
def content_of(kind):
    report = load_report(KEPT / "format-1.tmon")
    if kind in get_args(Format):
        return render(report, kind)
    return render_comparison(compare(report, report, ("a", "b")), kind.split()[-1])


@pytest.fixture
def saved(tmp_path):
    return lambda kind: save_as(tmp_path / "file", content_of(kind), kind.split()[-1]).path


@pytest.mark.parametrize("kind", KINDS)
def test_an_unchanged_file_is_replaced(saved, kind):
    path = saved(kind)
    assert save_as(path, "new", "text") == (path, None)
    assert path.read_text().startswith("new")


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_changed_one_is_refused(saved, kind, edit):
    path = saved(kind)
    path.write_text(EDITS[edit](path.read_text()))
    with pytest.raises(UserError, match="not an unchanged report"):
        check_writable(path)


def test_a_report_of_an_earlier_release_is_refused_with_the_upgrade_step(tmp_path):
    (path := tmp_path / "old.json").write_bytes((KEPT / "schema-1.json").read_bytes())
    with pytest.raises(UserError, match=r"0\.3\.0 or earlier has no checksum, so delete it once"):
        check_writable(path)


@pytest.mark.parametrize("kind", ["json", "speedscope", "perfetto", "comparison json"])
def test_json_gains_only_a_last_field(saved, kind):
    document = json.loads(saved(kind).read_text())
    assert document.popitem()[0] == "checksum"
    assert document == json.loads(content_of(kind))


def test_a_saved_json_report_opens_whole(saved):
    assert json.loads(render(load_report(saved("json")), "json")) == json.loads(content_of("json"))


def test_folded_stacks_gain_no_weight(saved):
    *stacks, last = saved("folded").read_text().splitlines(keepends=True)
    assert "".join(stacks) == content_of("folded")
    assert re.fullmatch(r"\S+ 0\n", last)
