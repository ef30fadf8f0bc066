import pytest

from trainmon.probes.masking.excerpts import excerpt_without_literals


@pytest.mark.parametrize(
    ("source", "left"),
    [
        ('a = "X"  # X\n>b("X")\nc("X', 'a = "…"\nb("…")\nc("…'),
        ('X\nX=X\n"""\n>b()', '…\n…\n"""\nb()'),
        ("X'''\na()\n>b()\n'''X\nX", "…'''\na()\nb()\n'''…\n…"),
        ('"""X"""\n>b("""X\nX', '"""…"""\nb("""…\n…'),
        ('a = f"""\nX=X\n>X={b()}\n"""', "…\n…\n…\n…"),
        ('X\n>X""" % b()', "…\n…"),
    ],
)
def test_strings_are_found_from_the_line_that_runs(source, left):
    lines = source.split("\n")
    running = [each.startswith(">") for each in lines].index(True)
    lines[running] = lines[running][1:]
    assert "\n".join(excerpt_without_literals(lines, running)) == left
