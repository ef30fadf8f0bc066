from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.ticks import job, report_of
from trainmon.render.formats import render

BLANKS = {
    "processes": (),
    "tracks": (),
    "gil": (),
    "lines": (),
    "progress": t.NO_COUNTERS,
    "waits": (),
    "gpus": (),
    "host": None,
    "limits": None,
    "runtime": None,
}
STACKS = (t.WAITING, t.LOADING, t.FORWARD, t.BACKWARD, t.SYNC, t.OTHER, t.IMPORTING, ())


def test_the_window_grows_where_samples_are_few():
    ticks = job({t.WAITING: 0.75, t.BACKWARD: 0.25}, workers=1, samples=4, seconds=60)
    report = report_of(ticks, window=12)
    assert (report.verdict, report.window.seconds) == ("slow_workers", 50)


def test_a_moment_that_was_hardly_sampled_has_no_phases():
    ticks = t.scripted(t.training, 10)
    ticks[5] = replace(ticks[5], tracks=(t.track_of([t.FORWARD] * 3, 4, seconds=0.15),))
    assert [point.seconds for point in report_of(ticks).history if not point.phases] == [5]


def test_a_job_that_has_trained_is_not_starting_again():
    ticks = (
        job(t.COMPUTING, seconds=10) + job({t.OTHER: 1.0}, seconds=40, progress=t.NO_COUNTERS)[11:]
    )
    assert report_of(ticks, window=10).summary.startswith("30 s went to code outside the model")


def test_a_dry_run_of_the_model_after_the_imports_is_still_starting():
    ticks = t.scripted(lambda at: t.IMPORTING if at < 9.5 else t.FORWARD, 10, steps_at=lambda _: 0)
    assert report_of(ticks).verdict == "starting"


def test_a_long_validation_is_not_starting():
    validating = t.stack("/work/run.py:90:<module>", "/work/run.py:70:validate", t.CALL)
    assert "in its validation code" in report_of(job({validating: 1.0})).summary


@settings(max_examples=250)
@given(
    stacks=st.sets(st.sampled_from(STACKS), min_size=1),
    options=st.fixed_dictionaries(
        {
            "workers": st.integers(0, 2),
            "running": st.sampled_from([0.0, 0.3, 1.0]),
            "queued": st.sampled_from([0.0, 0.7]),
            "failed": st.sampled_from([0, 500]),
            "quota": st.sampled_from([None, 0.5]),
            "throttled": st.sampled_from([0.0, 1.0]),
            "cores": st.sampled_from([[0], range(8)]),
            "waits": st.sampled_from([None, {("file", None): 9}, {("network", None): 9}]),
            "gpus": st.sampled_from([(), (t.gpu(None),), (t.gpu(0),), (t.gpu(0.5),)]),
        }
    ),
    holds_gil=st.booleans(),
    gaps=st.lists(st.sets(st.sampled_from(list(BLANKS)), max_size=2), min_size=1, max_size=10),
)
def test_any_probe_may_drop_out_of_any_tick(stacks, options, holds_gil, gaps):
    shares = {each: 1 / len(stacks) for each in STACKS if each in stacks}
    ticks = job(shares, gil=shares if holds_gil else None, **options)
    report = report_of(
        replace(tick, **{name: BLANKS[name] for name in gap})
        for tick, gap in zip(ticks, gaps, strict=False)
    )
    assert all(0.1 <= finding.cost <= 1 for finding in report.findings)
    assert all(1 <= f.speedup.low <= f.speedup.high for f in report.findings if f.speedup)
    assert render(report, "text").startswith(report.verdict)
