import os
import time
from types import SimpleNamespace

import pytest

from trainmon.assembly.source_notes import source_notes
from trainmon.probes.clock import now
from trainmon.probes.source.reader import SourceReader
from trainmon.probes.source.syntax import read_syntax
from trainmon.schema.samples import Frame

LOOP = "def train():\n    for x in data:\n        x.backward()\n        x.item()\n"
NEWER = {
    "function": "def f():\n    if x:\n        y = a ?? b\n    return y\n",
    "decorated": "@cache\ndef f(\n    a ?? b,\n):\n    pass\n",
    "method": "class A:\n    def f(self):\n        a ?? b\n    def g(self): pass\n",
    "statement": "future import x\n",
    "branch": "if x:\n    pass\nelse:\n    a ?? b\n",
    "string": 'def f():\n    a ?? b\n    s = """\nwhile x.item():\n    pass\n"""\n',
}


@pytest.mark.parametrize("newer", NEWER.values(), ids=NEWER)
def test_what_parses_keeps_its_loops_and_syncs(newer):
    syntax, before = read_syntax(newer + LOOP + newer), newer.count("\n")
    assert [loop.trains for loop in syntax.loops_at(before + 4)] == [True]
    assert [line for line, (tag, _) in syntax.operations.items() if tag == "sync"] == [before + 4]
    assert len(syntax.skipped) == 2
    assert not syntax.covers(syntax.skipped[0][0])
    assert syntax.flow_at(before + 4) is None


@pytest.mark.parametrize(
    ("rest", "text", "tag", "note"),
    [
        (NEWER["function"], "x.item()", "sync", "cannot parse lines 5-8 of"),
        (NEWER["statement"] * 40, "x.item()", None, "cannot parse /"),
        ("# padding\n" * 110_000, "x.item()", None, "is over 1 MiB, so its loops"),
        ("# padding\n" * 420_000, None, None, "is over 4 MiB, so its lines have no text"),
    ],
    ids=["newer", "foreign", "large", "huge"],
)
def test_a_note_says_what_was_lost(tmp_path, rest, text, tag, note):
    path = tmp_path / "train.py"
    path.write_text(LOOP + rest)
    os.utime(path, (time.time() - 60,) * 2)
    reader = SourceReader(SimpleNamespace(pid=os.getpid(), started=now()))
    lines = reader.describe([(Frame(file=str(path), function="train", line=4),)])
    assert [(each.text, each.tag) for each in lines] == ([(text, tag)] if text else [])
    (said,) = source_notes(reader.gaps)
    assert note in said
