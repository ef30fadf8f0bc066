"""Durations and times as people type them, and the zone that they are in."""

import time
from datetime import datetime

import click
import pytest

from tests.support import ticks as t
from trainmon.cli.times import duration, moment
from trainmon.errors import UserError
from trainmon.recording.format import Header, Refused
from trainmon.render.formats import render
from trainmon.render.text import render_line
from trainmon.replay.moments import part_of
from trainmon.schema.tick import Job
from trainmon.units import local_time, timestamp

HOUR = 3600
WINTER, SPRING, AUTUMN = (
    "2027-01-15T00:00+01:00",
    "2027-03-28T00:00+01:00",
    "2027-10-31T00:00+02:00",
)


@pytest.fixture(autouse=True)
def in_berlin():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


def part(start=None, end=None, began=WINTER, hours=20):
    header = Header(Job(1, "h", ""), 0.0, datetime.fromisoformat(began).timestamp(), "")
    return part_of(header, 0.0, hours * HOUR, start and moment(start), end and moment(end))


@pytest.mark.parametrize(
    ("seconds", "texts"),
    [
        (5400, "1h30|1H30|1h 30|1h30m|1 h 30 min|1:30:00|01:30:00|1,5h|1.5 Hours|90m|5400"),
        (5400, "1 hour and 30 minutes|1h, 30m| 5400.000000 "),
        (90, "1m30|1min30|90s|90 sec|0:01:30"),
        (300, "5min|5 min|5M|05m|300"),
        (129600, "1d12|1.5d|1 day 12 hours|36:00:00|1-12:00:00"),
        (0.5, "0.5|.5|0,5|500ms"),
    ],
)
def test_durations(seconds, texts):
    assert {duration(text) for text in texts.split("|")} == {seconds}


@pytest.mark.parametrize(
    "text",
    ["1:30", "0300", "1,500", "1h90", "1.5h30", "30s5", "1h1h", "5 months", "1 30", "", "9" * 400],
)
def test_an_unclear_duration_is_refused(text):
    with pytest.raises(click.BadParameter, match="not a duration"):
        duration(text)


@pytest.mark.parametrize(
    ("hours", "texts"),
    [
        (1.5, "1h30|90 min|1:30|01:30|1:30:00|+1:30:00|1:30 AM|0:30Z|00:30 UTC|02:30+02:00"),
        (
            15,
            "3pm|3 PM|3:00 p.m.|15:00 cet|2027-01-15 15:00|2027-01-15T14:00:00+00:00|-5h|-5:00:00",
        ),
        (12, "12pm"),
        (0, "12am|0|2027-01-15"),
    ],
)
def test_times_are_local_unless_they_name_a_zone(hours, texts):
    assert {part(text)[0] for text in texts.split("|")} == {hours * HOUR}


@pytest.mark.parametrize(
    "text", ["0300", "1500", "03h00", "15.30", "20270115", "13pm", "25:00", "-1:30", "3:00 IST"]
)
def test_an_unclear_time_is_refused(text):
    with pytest.raises(click.BadParameter):
        moment(text)


def test_the_end_is_the_first_such_time_after_the_start():
    assert part("23:00", "01:00", hours=72) == (23 * HOUR, 25 * HOUR)
    assert part("2027-01-16 03:00", "04:00", hours=72) == (27 * HOUR, 28 * HOUR)
    assert part("03:00", "09:00", hours=4) == (3 * HOUR, 4 * HOUR)


@pytest.mark.parametrize(("start", "end"), [("05:00", None), ("03:00", "02:00")])
def test_a_time_outside_is_refused_with_the_recordings_own(start, end):
    with pytest.raises(Refused, match="00:00:00 CET to 2027-01-15 04:00:00 CET"):
        part(start, end, hours=4)


@pytest.mark.parametrize("start", [None, "0", "00:00"])
@pytest.mark.parametrize("end", ["04:30", "9:30", "22:59"])
def test_any_time_past_the_end_means_the_end(start, end):
    assert part(start, end, hours=4) == (0, 4 * HOUR)


@pytest.mark.parametrize(
    ("minutes", "offsets"),
    [
        (60, "+1|+01|+100|+0100|+1:00|+01:00|+01:00:00| +1| UTC+1| GMT+01:00"),
        (600, "+10|+1000|+10:00"),
        (330, "+530|+0530|+5:30"),
        (-210, "-330|-3:30|-03:30"),
        (-30, "-0:30"),
        (-480, "-8|\N{MINUS SIGN}8"),
    ],
)
@pytest.mark.parametrize("clock", ["16:10", "4:10pm", "2027-01-15T16:10:00"])
def test_an_offset_in_any_form(clock, minutes, offsets):
    found = {moment(clock + each).utcoffset().total_seconds() for each in offsets.split("|")}
    assert found == {60 * minutes}


@pytest.mark.parametrize("offset", ["+", "+1:", "+1:3", "+30", "+160", "+01000", "+1:00:07"])
def test_an_unclear_offset_is_refused(offset):
    with pytest.raises(click.BadParameter):
        moment(f"16:10{offset}")


def test_daylight_saving():
    assert part("03:30", began=SPRING)[0] == 2.5 * HOUR
    with pytest.raises(UserError, match="skipped"):
        part("02:30", began=SPRING)
    with pytest.raises(UserError, match=r"twice.*02:30:00\+02:00 or .*02:30:00\+01:00"):
        part("02:30", began=AUTUMN)
    assert part("02:30", began=AUTUMN, hours=3)[0] == 2.5 * HOUR
    assert part("02:30", began="2027-10-31T02:00+01:00")[0] == 0.5 * HOUR


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize("hours", [2.5, 3.5])
def test_a_time_read_off_a_report_leads_to_that_time(hours, dated):
    shown = local_time(timestamp(datetime.fromisoformat(AUTUMN).timestamp() + hours * HOUR), dated)
    assert part(shown, began=AUTUMN)[0] == hours * HOUR


def test_reports_show_local_time_and_json_keeps_utc():
    report = t.report_of(t.job(t.COMPUTING))
    for format in ("text", "md", "html"):
        assert "2027-01-15 09:00:10 CET" in render(report, format)
    assert render_line(report).startswith("2027-01-15T09:00:10+01:00 ")
    assert "2027-01-15T08:00:10+00:00" in render(report, "json")
