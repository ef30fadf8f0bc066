"""A sentence has the exact figure and a table the report's, and both must read the same."""

import pytest

from trainmon import units

FIGURES = [n / 9973 * scale for scale in (1, 13, 130) for n in range(9974)]


@pytest.mark.parametrize(
    "words", [units.percent, units.number, units.milliseconds, units.timespan, units.cores_used]
)
def test_a_figure_reads_the_same_once_a_report_has_rounded_it(words):
    assert [each for each in FIGURES if words(each) != words(units.rounded(each))] == []


def test_so_does_the_length_of_a_watch():
    assert [s for s in FIGURES if units.duration(s) != units.duration(round(s, 1))] == []


@pytest.mark.parametrize(
    ("words", "just_under", "edge"),
    [(units.timespan, 9.97, 10), (units.timespan, 119.7, 120), (units.number, 99.97, 100)],
)
def test_what_rounds_up_to_an_edge_reads_as_the_edge(words, just_under, edge):
    assert words(just_under) == words(edge)


def test_a_half_goes_up():
    assert [units.percent(each) for each in (0.225, 0.415, 0.685)] == ["23%", "42%", "69%"]
