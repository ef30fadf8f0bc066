import pytest

from trainmon.probes.syntax import read_syntax


@pytest.mark.parametrize(
    ("line", "tag", "call"),
    [
        ("a = x.cpu().numpy()", "sync", ".cpu()"),
        ("total += float(loss.item())", "sync", ".item()"),
        ("y = x.to('cpu')", "sync", ".to()"),
        ("x = x.to(device)", "copy", ".to()"),
        ("item = pickle.load(open(path, 'rb'))", "read", ".load()"),
        ("gc.collect()", "collect", "gc.collect()"),
    ],
)
def test_calls_are_tagged(line, tag, call):
    assert read_syntax(line).operations[1] == (tag, call)


@pytest.mark.parametrize("line", ["repr('x.item()')  # y.cpu()", "d.items()", "df.collect()"])
def test_look_alikes_are_not(line):
    assert read_syntax(line).operations == {}


def test_a_call_over_several_lines_is_tagged_where_python_reports_it():
    assert set(read_syntax("v = (loss\n  .mean()\n  .item())").operations) == {1, 3}


@pytest.mark.parametrize(
    ("header", "strides"),
    [
        ("for i, (x, y) in enumerate(loader)", {"i": 1}),
        ("for i, batch in tqdm.tqdm(enumerate(loader))", {"i": 1}),
        ("for n, batch in zip(range(9), loader)", {"n": 1}),
        ("for at in range(0, total, size)", {"at": "size"}),
        ("for at in range(0, total, args.size)", {}),
        ("for x, y in loader", {}),
    ],
)
def test_loop_headers_give_their_counters(header, strides):
    found = read_syntax(f"{header}:\n    pass").strides
    assert {name: stride for (_, name), stride in found.items()} == strides


def test_only_an_unconditional_increment_by_one_is_a_tally():
    source = "while True:\n  n += 1\n  seen += 32\n  if ok:\n    hits += 1\n  def f():\n    pass"
    loops = read_syntax(source).loops
    assert loops[2][0].tallies == ("n",)
    assert loops[7] == ()


@pytest.mark.parametrize(
    "source", ["def (", "\0", "x = " + "(" * 500, "x = " + "1+" * 5000 + "1"], ids=range(4)
)
def test_source_that_does_not_parse_gives_nothing(source):
    assert read_syntax(source).loops == {}
