import ast
import sysconfig
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trainmon.probes.masking.literals import without_literals
from trainmon.probes.source.syntax import read_syntax


def shown(source):
    lines = without_literals(source, read_syntax(source).parsed)
    assert len(lines) == source.count("\n") + 1
    return "\n".join(line.rstrip() for line in lines)


@pytest.mark.parametrize(
    "source",
    [
        'x = batch["input_ids"].to("cuda:0")[1e-3, 0x1F]',
        "with open(path, 'rb') as file: rows = file.read().split('\\n')",
        'rank = os.environ["LOCAL_RANK"], scores()["top5_acc"]',
        'print(f"{loss.item():.3f} {step!r:>{width}}")',
        "share = (done\n    % total)",
    ],
)
def test_code_and_harmless_strings_are_kept(source):
    assert shown(source) == source


@pytest.mark.parametrize(
    ("source", "left"),
    [
        ('connect("dbname=x password=X")  # or X', 'connect("…")'),
        ('KEY = rb"X\\"X" "X"', 'KEY = rb"…" "…"'),
        ('def f():\n    """X\n\n    X " X\n    """', 'def f():\n    """…\n\n    …\n    """'),
        ('keys = ["abc"], x in["abc"], d["a b"]', 'keys = ["…"], x in["…"], d["…"]'),
        ('users["aX9fK2"]', 'users["…"]'),
        ('x = 1 if"{X}"else 2', 'x = 1 if"…"else 2'),
        ('f"X{a}{{X}}\\N{DIGIT ONE}{b:X-X}"', 'f"…{a}…{b:…}"'),
        ('f"X{get("X X")}{d["key"]}" + t"X{a}"', 'f"…{get("…")}{d["key"]}" + t"…{a}"'),
        ('f"{a # X "\n}X"', 'f"{a\n}…"'),
        ("get_ipython().run_line_magic('env', 'KEY X')", "get_ipython().run_line_magic('…', '…')"),
        ("%env KEY X\n!echo it's \\\nX\nx = !cat X\nstep()", "…\n…\n…\nx = …\nstep()"),
        ("env KEY X\nfor x in xs: step()", "…\nfor x in xs: step()"),
        ("%%bash\nKEY=X", "…\n…"),
        ("step()\nx = 'X\nX = X'", "step()\nx = '…\n…"),
        ("type Pair[T] = T\nlazy import os  # X", "type Pair[T] = T\nlazy import os"),
    ],
)
def test_the_rest_is_left_out(source, left):
    assert shown(source) == left


NOISE = st.lists(st.sampled_from([*"'\"\\#{}\n :%![]=a", '"""', "'''"]), max_size=5).map("".join)
PLACES = ["x = {}", "f(a, k={})", "{{{}: 1}}", "[{}]", "d[{}]", "('a'\n {})", "def f():\n    {}"]
FIELDS = ['f"{{g({})}}"', "f'''a{{{}!r:>9}}'''", 'rf"\\{{x:{{{}}}}}"']


@st.composite
def statements(draw):
    text = draw(NOISE) + draw(st.from_regex(r"[a-z]{0,4}Zq7Xk[\w/+-]{0,9}", fullmatch=True))
    text += draw(NOISE)
    if draw(st.integers(0, 4)) == 0:
        return draw(st.sampled_from(["x = 1 #", "#", "%env K ", "!"])) + text.replace("\n", " ")
    quote = draw(st.sampled_from(["'", '"', "'''", '"""']))
    prefix = draw(st.sampled_from(["", "b", "r", "u", "f", "Rf", "t"]))
    text = text.replace("\\", "\\\\").replace(quote[0], f"\\{quote[0]}")
    text = text if quote[1:] else text.replace("\n", "\\\n")
    if prefix[-1:] in ("f", "t"):
        text = text.replace("{", "{{").replace("}", "}}")
    literal = prefix + quote + text + quote
    for field in draw(st.lists(st.sampled_from(FIELDS), max_size=2)):
        literal = field.format(f" {literal}")
    return draw(st.sampled_from(PLACES)).format(literal)


@settings(max_examples=300)
@given(st.lists(statements(), min_size=1, max_size=3))
def test_a_secret_in_any_string_or_comment_is_left_out(parts):
    assert "Zq7Xk" not in shown("\n".join(parts))


@given(st.lists(NOISE | st.sampled_from(['f"', "f'{", "x["])).map("".join))
def test_any_text_keeps_its_number_of_lines(source):
    assert len(without_literals(source, False)) == source.count("\n") + 1


@pytest.mark.parametrize("name", ["dataclasses.py", "tokenize.py", "shlex.py"])
def test_real_code_keeps_every_name_on_its_line(name):
    def names(source):
        nodes = ast.walk(ast.parse(source))
        return [(each.id, each.lineno) for each in nodes if isinstance(each, ast.Name)]

    source = Path(sysconfig.get_path("stdlib"), name).read_text()
    assert names(shown(source).replace("…\n", "\\\n").replace("…", "~")) == names(source)
