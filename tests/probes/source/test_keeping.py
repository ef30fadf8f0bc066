"""Which lines of a training loop keep each step's graph."""

from textwrap import indent

import pytest

from trainmon.probes.source.syntax import read_syntax

STEP = "out = model(x)\nloss = criterion(out, y)\nloss.backward()\n"


def keeps(body, before=""):
    source = f"{before}\nfor x, y in loader:\n{indent(body, '    ')}\n"
    syntax, lines = read_syntax(source), source.split("\n")
    assert syntax.parsed
    loops = {loop for line in syntax.headers for loop in syntax.loops_at(line)}
    return [lines[each.line - 1].strip() for loop in loops for each in loop.keeps]


@pytest.mark.parametrize(
    "line",
    [
        "total += loss",
        "total = total + loss * len(x)",
        "self.total += loss.cpu()",
        "losses.append(loss)",
        "history['loss'].append((step, loss.mean()))",
        "predictions.append(out)",
        "total += loss.item() if quick else loss",
    ],
)
def test_a_line_that_keeps_the_graph(line):
    assert keeps(STEP + line) == [line]


@pytest.mark.parametrize(
    "body",
    [
        "loss = f(x)\ntotal += loss\nloss.backward()",
        "loss = f(x)\nscaler.scale(loss / n).backward()\ntotal += loss",
        "loss = f(x)\naccelerator.backward(loss)\ntotal += loss",
        "loss, other = f(x)\nboth = loss + 0.1 * other\nboth.backward()\ntotal += loss",
    ],
)
def test_however_backward_is_called(body):
    assert keeps(body) == ["total += loss"]


@pytest.mark.parametrize(
    "lines",
    [
        "total += loss.item()",
        "total += float(loss)",
        "total += loss.detach()",
        "total += loss.data",
        "losses.append(loss.detach().cpu())",
        "losses.append(loss.cpu().item())",
        "total += out.size(0) + out.shape[0]",
        "right += (out.argmax(1) == y).sum()",
        "labels.append(y)",
        "loss = loss.item()\ntotal += loss",
        "loss.detach_()\ntotal += loss",
        "with torch.no_grad():\n    total += loss",
        "total += loss\nif step % 10 == 0:\n    total = 0",
        "losses.append(loss)\nlosses = losses[-10:]",
        "losses.append(loss)\nif full:\n    losses.pop(0)",
        "shown = loss + 1",
    ],
)
def test_lines_that_do_not(lines):
    assert keeps(STEP + lines) == []


@pytest.mark.parametrize(
    "body",
    [
        "part = f(x)\nloss += part\nloss.backward()",
        "part = f(x)\nparts.append(part)\npart.backward()\nloss = sum(parts)\nloss.backward()",
        "w = weight(step)\nloss = w * f(x)\nloss.backward()\nweights.append(w)",
        "x = augment(x)\nloss = model(x, y)\nloss.backward()\nseen.append(x)",
        "loss = f(x)\ntotal += loss",
    ],
)
def test_sums_that_go_to_backward_and_values_that_do_not(body):
    assert keeps(body) == []


def test_a_bounded_deque_keeps_only_a_few():
    assert keeps(STEP + "recent.append(loss)", "recent = deque(maxlen=10)") == []


@pytest.mark.parametrize(("result", "found"), [("loss", ["total += value"]), ("loss.item()", [])])
def test_a_loss_that_a_function_returns(result, found):
    function = f"def step(x, y):\n{indent(STEP, '    ')}    return {result}, len(x)"
    assert keeps("value, n = step(x, y)\ntotal += value\nseen += n", function) == found


@pytest.mark.parametrize(("reset", "emptied"), [("total = 0", True), ("pass", False)])
def test_whether_each_epoch_starts_afresh(reset, emptied):
    inner = indent(STEP + "total += loss", " " * 8)
    syntax = read_syntax(f"for epoch in epochs:\n    {reset}\n    for x, y in loader:\n{inner}")
    outer, loop = syntax.loops_at(4)
    assert (outer.keeps, [(e.line, e.emptied) for e in loop.keeps]) == ((), [(7, emptied)])
