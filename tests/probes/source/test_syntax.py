import pytest

from trainmon.probes.source.syntax import read_syntax


@pytest.mark.parametrize(
    ("line", "tag", "call"),
    [
        ("a = x.cpu().numpy()", "sync", ".cpu()"),
        ("total += float(loss.item())", "sync", ".item()"),
        ("y = x.to('cpu')", "sync", ".to()"),
        ("x = x.to(device)", "copy", ".to()"),
        ("x = x.cuda(non_blocking=True)", "copy", ".cuda(non_blocking=True)"),
        ("n = torch.tensor(sizes, device=x.device)", "sync", "torch.tensor()"),
        ("rows, = torch.where(scores > 0)", "sync", "torch.where()"),
        ("y = x.repeat_interleave(counts)", "sync", ".repeat_interleave()"),
        ("y = F.one_hot(labels)", "sync", ".one_hot()"),
        ("ok = math.isfinite(loss)", "sync", "math.isfinite()"),
        ("if not torch.isnan(grad).any(): pass", "sync", "if on a tensor"),
        ("if args.check and loss > 2 * best: pass", "sync", "if on a tensor"),
        ("assert (labels >= 0).all()", "sync", "assert on a tensor"),
        ("y = x[labels == 3]", "sync", "indexing by a mask"),
        ("x[:, ~padding_mask] = 0", "sync", "indexing by a mask"),
        ("x = x.to(device) if cuda else x", "copy", ".to()"),
        ("item = pickle.load(open(path, 'rb'))", "read", ".load()"),
        ("gc.collect()", "collect", "gc.collect()"),
        ("x, y = next(batches)", "next", "next()"),
        ("x, y = next(iter(loader))", "next", "next(iter())"),
        ("x, y = loader.__iter__().next()", "next", "next(iter())"),
    ],
)
def test_calls_are_tagged(line, tag, call):
    assert read_syntax(line).operations[1] == (tag, call)


@pytest.mark.parametrize(
    "line",
    [
        "repr('x.item()')  # y.cpu()",
        "d.items()",
        "df.collect()",
        "x.to(torch.float16)",
        "x.to(y.dtype)",
        "x.to(dtype=kind)",
        "torch.where(a > 0, a, b)",
        "x.repeat_interleave(2)",
        "F.one_hot(labels, num_classes=10)",
        "torch.multinomial(weights, 1)",
        "np.unique(labels)",
        "x[indices]",
        "torch.tensor(sizes)",
        "if step % 10 == 0: pass",
        "if x is None or mode == 'a': pass",
        "if np.isnan(x).size in sizes: pass",
        "if ready(): pass",
    ],
)
def test_look_alikes_are_not(line):
    assert read_syntax(line).operations == {}


def test_a_call_over_several_lines_is_tagged_where_python_reports_it():
    assert set(read_syntax("v = (loss\n  .mean()\n  .item())").operations) == {1, 3}


def test_a_condition_over_several_lines_is_tagged_where_python_reports_it():
    assert set(read_syntax("if (\n  name is None\n  or bad.any()\n): pass").operations) == {1, 3}


@pytest.mark.parametrize(
    ("header", "start"),
    [
        ("for at in range(total)", 0),
        ("for at in tqdm.tqdm(range(1, total, size))", 1),
        ("for i, batch in enumerate(loader, start=args.done)", "args.done"),
        ("for at in range(done + 1, total)", "done + 1"),
        ("for at in range(2 * done, total)", None),
        ("for x, y in loader", None),
    ],
)
def test_a_loops_header_gives_its_start(header, start):
    assert read_syntax(f"{header}:\n    pass").headers[1][0].start == start


def test_only_an_unconditional_increment_by_one_is_a_tally():
    body = "n += 1", "self.m = self.m + 1", "seen += 32", "if ok: hits += 1", "def f(): pass"
    syntax = read_syntax("\n  ".join(("while True:", *body)))
    assert syntax.loops_at(2)[0].tallies == ("n", "self.m")
    assert syntax.loops_at(6) == ()


def test_a_method_that_the_loop_calls_may_keep_the_tally():
    source = "class T:\n def step(self): self.n += 1; k += 1\nwhile True: run.agent.step()"
    assert read_syntax(source).loops_at(3)[0].tallies == ("run.agent.n",)


def test_a_loop_trains_and_draws_batches_through_the_functions_that_it_calls():
    syntax = read_syntax(
        "def step(): net(next(batches)).backward()\n"
        "def train():\n"
        "  for i in steps: step()\n"
        "for epoch in epochs: train()\n"
        "for net in nets: net.train()\n"
    )
    [inner], [outer], [other] = (syntax.headers[line] for line in (3, 4, 5))
    assert (inner.loop.trains, inner.loop.nests, inner.feeds) == (True, False, ("batches",))
    assert (outer.loop.trains, outer.loop.nests) == (True, True)
    assert not other.loop.trains


@pytest.mark.parametrize(
    "source", ["def (", "\0", "x = " + "(" * 500, "x = " + "1+" * 5000 + "1"], ids=range(4)
)
def test_source_that_does_not_parse_gives_nothing(source):
    assert not read_syntax(source).parsed
