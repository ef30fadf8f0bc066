"""The reader behind the Log view, on real processes and files."""

import os
import pty
import subprocess
import sys

import pytest

from tests.support.processes import wait_until
from trainmon.probes.linux import job_log
from trainmon.probes.linux.job_log import MOST_BYTES, JobLog, Tail
from trainmon.probes.linux.transcript import LONGEST_LINE, MOST_LINES, Transcript

NESTED = "\router 0\n\rinner 0\x1b[A\n\rinner 9\x1b[A\router 1"
WRITTEN = {
    "a bar": ("start\n\r 10%|# |\r100%|##|\ndone\r\n", ["start", "100%|##|", "done"]),
    "a shorter line after a bar": ("\r 10%|#     |\rsaved\n", ["saved"]),
    "nested bars": (NESTED, ["outer 1", "inner 9"]),
    "a bar that is erased": ("a\n1\n2\r\x1b[2K\x1b[1A\x1b[2K", ["a"]),
    "backspaces": ("step 10\b\b20", ["step 20"]),
    "colours and tabs": ("\x1b[1;31m损失\x1b[0m\tx", ["损失      x"]),
    "titles and links": ("\x1b]0;t\x07a\x1b]8;;http://x\x1b\\b\x1b(B\x1b[?25l", ["ab"]),
    "control characters": ("a\0\0\x07\x7f\x9b\u202eb\x1b\nc", ["ab", "c"]),
    "up past the top": ("a\x1b[999999999999Ab", ["b"]),
}


@pytest.fixture
def writing():
    started = []

    def writing(stdout, stderr, code="input()"):
        command = [sys.executable, "-c", code]
        started.append(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=stdout, stderr=stderr)
        )
        return started[-1]

    yield writing
    for each in started:
        each.kill()
        each.communicate()


@pytest.fixture
def file(tmp_path):
    with (tmp_path / "job.out").open("ab", 0) as opened:
        yield opened


@pytest.fixture
def tail(file):
    with open(file.name, "rb") as opened:
        yield Tail(opened, file.name)


def lines_of(tail):
    tail.read()
    return list(tail.transcript.lines)


@pytest.mark.parametrize("piece", [1, 1000])
@pytest.mark.parametrize(("written", "shown"), WRITTEN.values(), ids=WRITTEN)
def test_what_was_written_for_a_terminal_becomes_plain_lines(written, shown, piece):
    transcript, data = Transcript(), written.encode()
    for at in range(0, len(data), piece):
        transcript.add(data[at : at + piece])
    assert list(transcript.lines) == shown


def test_only_so_much_is_kept():
    transcript = Transcript()
    transcript.add(b"line\n" * 3 * MOST_LINES + b"\xff" * 9 * LONGEST_LINE)
    assert (len(transcript.lines), len(transcript.lines[-1])) == (MOST_LINES, LONGEST_LINE)
    assert transcript.dropped == 2 * MOST_LINES + 1


def test_of_a_huge_file_only_the_end_is_read(file, tail):
    file.truncate(5000 * MOST_BYTES)
    file.write(b"half a line\nthe end\n")
    assert lines_of(tail) == ["[5.0 GB skipped.]", "the end"]


def test_of_a_flood_of_short_lines_only_the_last_are_parsed(file, tail):
    file.write(b"1\n" * 400_000 + b"the end")
    assert (lines_of(tail)[-1], tail.transcript.dropped < 20_000) == ("the end", True)


@pytest.mark.parametrize("after", ["new", "longer than before"])
def test_a_truncated_file_is_read_from_its_start(file, tail, after):
    file.write(b"before\n")
    tail.read()
    file.truncate(0)
    file.write(after.encode())
    assert lines_of(tail) == lines_of(tail) == ["before", "[The file was truncated.]", after]


def test_streams_that_share_a_file_are_shown_once(writing, file):
    file.write(b"hello\n")
    log = JobLog(writing(file, file).pid)
    (text,) = wait_until(log.look, "a read")
    assert (text.title, text.lines) == ("Output: job.out", ("hello",))


def test_a_pipe_is_left_to_its_reader(writing, file):
    job = writing(subprocess.PIPE, file, "print('mine', flush=True); input()")
    job.stdout.peek()
    output, errors = wait_until(JobLog(job.pid).look, "a read")
    assert "standard output goes to a pipe" in output.problem
    assert (errors.title, job.stdout.readline()) == ("Standard error: job.out", b"mine\n")


def test_a_terminal_is_named_as_the_reason(writing):
    ends = pty.openpty()
    (text,) = wait_until(JobLog(writing(ends[1], ends[1]).pid).look, "a read")
    assert "goes to a terminal" in text.problem
    for each in ends:
        os.close(each)


def test_it_goes_over_to_a_rank_with_a_file_of_its_own(writing, file):
    log = JobLog(writing(subprocess.DEVNULL, subprocess.DEVNULL).pid)
    assert "/dev/null" in wait_until(log.look, "a read")[0].problem
    file.write(b"rank 0\n")
    log.follow(writing(file, file).pid)
    assert wait_until(lambda: log.look()[0].lines, "the rank's lines") == ("rank 0",)


def test_a_file_that_does_not_answer_holds_up_no_look(writing, tmp_path, monkeypatch):
    """A lease makes `open` wait, as a dead mount would."""
    monkeypatch.setattr(job_log, "PATIENCE", 0.1)
    code = f"""
import fcntl, os, signal, sys
signal.signal(signal.SIGIO, signal.SIG_IGN)
os.dup2(os.open({str(tmp_path / "held")!r}, os.O_WRONLY | os.O_CREAT), 1)
fcntl.fcntl(1, fcntl.F_SETLEASE, fcntl.F_WRLCK)
print("held", flush=True)
print(file=sys.stderr, flush=True)
input()
"""
    job = writing(None, subprocess.PIPE, code)
    job.stderr.readline()
    log = JobLog(job.pid)
    assert "has not answered" in wait_until(log.look, "the complaint")[0].problem
    job.kill()
    assert wait_until(lambda: log.look()[0].lines, "the lines") == ("held",)
