"""A real job that keeps something from every step."""

from tests.support.evidence import reports_until, sampled
from tests.support.processes import line_of


def has_seen_100_steps(report):
    rate = report["steps"]["per_second"] if report["steps"] else 0
    return sampled(8, 50)(report) and rate * report["window"]["seconds"] >= 100


def test_kept_labels_use_up_the_open_files_and_a_kept_graph_is_named(start):
    report = reports_until(start("gathering.py", "labels", "graph"), has_seen_100_steps)[-1]
    (finding,) = (each for each in report["findings"] if each["kind"] == "resource_limit")
    assert "of 1,024 allowed. At " in finding["summary"]
    assert ".clone()" in finding["advice"][0]

    # Whether the leak is a finding or a note depends on how much memory this host has.
    said = [*report["notes"], *(each["summary"] for each in report["findings"])]
    cause = f"the list at gathering.py:{line_of('gathering.py', '# keeps')} keeps each step's graph"
    assert any(cause in each for each in said)
    assert report["memory"]["bytes_per_second"] > 0
