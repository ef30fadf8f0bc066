import os
import subprocess
import sys
import threading

import pytest

from tests.support.processes import running, wait_until
from trainmon.launch.admission import admitting
from trainmon.probes.linux import last_words
from trainmon.probes.linux.ending import EndingProbe
from trainmon.probes.linux.target import find_target
from trainmon.probes.linux.tracebacks import read_output

HEADER = "Traceback (most recent call last):\n"


def printed(last, file="train.py", label=""):
    text = f'{HEADER}  File "/work/{file}", line 9, in <module>\n    step()\n{last}\n'
    return "".join(label + line for line in text.splitlines(keepends=True))


def found_in(text, rank=None):
    return [each for _, each in read_output(text.encode(), rank).tracebacks]


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        ("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB", "gpu_memory"),
        ("MemoryError", "host_memory"),
        ("RuntimeError: received 0 items of ancdata", "open_files"),
        ("OSError: [Errno 28] No space left on device", "disk_full"),
        ("RuntimeError: unable to write to file </torch_1>: No space left", "shared_memory"),
        ("RuntimeError: DataLoader worker (pid 7) is killed by signal: Killed. ", "worker_killed"),
        ("KeyboardInterrupt", "stop_request"),
        ("ValueError: a private label", None),
    ],
)
def test_a_message_leaves_only_its_meaning(last, cause):
    (found,) = found_in(" 40%|####  | 4/10\r" + "bar" + printed(last))
    assert (found.type, found.cause) == (last.partition(":")[0].rpartition(".")[2], cause)
    assert "private" not in repr(found)


def test_a_chain_is_one_traceback_that_goes_on_into_the_worker():
    text = printed("OSError: [Errno 24] Too many open files", "first.py")
    text += "\nThe above exception was the direct cause of the following exception:\n\n"
    text += printed("KeyError: Caught KeyError in DataLoader worker process 0.")
    text += "Original " + printed("KeyError: 3", "data.py")
    text += "Exception ignored in: <function __del__>\n" + printed("AssertionError")
    (found,) = found_in(text)
    assert [frame.file for frame in found.stack] == ["/work/train.py", "/work/data.py"]
    assert (found.type, found.cause) == ("KeyError", "open_files")


def test_ranks_that_share_a_log_each_get_their_own():
    one, other = printed("ValueError", label="[rank1]: "), printed("OSError", label="[rank0]: ")
    lines = zip(one.splitlines(True), other.splitlines(True), strict=True)
    text = "".join(a + b for a, b in lines)
    assert [(each.type, each.follows) for each in found_in(text, 1)] == [("ValueError", False)]
    assert [(each.type, each.follows) for each in found_in(text, 0)] == [("OSError", True)]


def test_spawn_passes_on_the_rank_and_its_exception():
    text = printed("torch.multiprocessing.spawn.ProcessRaisedException: ")
    text += "\n-- Process 3 terminated with the following error:\n" + printed("KeyError", "rank.py")
    (found,) = found_in(text)
    assert (found.type, found.rank, found.stack[-1].file) == ("KeyError", 3, "/work/rank.py")


def exit_of(script, log, meanwhile=lambda: None):
    command = [sys.executable, "-c", f"input(); {script}"]
    with log.open("a") as file, running(command, stdin=subprocess.PIPE, stderr=file) as job:
        probe = EndingProbe(find_target(job.pid))
        probe._words._log._opening.join()
        job.communicate(b"\n")
    meanwhile()
    try:
        return probe.exit()
    finally:
        probe.close()


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr(last_words, "_PATIENCE", 60)


def test_only_this_runs_part_of_a_log_is_read_even_if_it_is_gone(tmp_path, patient):
    log = tmp_path / "log"
    log.write_text(printed("MemoryError"))
    assert exit_of("exit(3)", log).tracebacks == ()
    assert [each.type for each in exit_of("1 / 0", log, log.unlink).tracebacks] == [
        "ZeroDivisionError"
    ]


def test_a_log_that_does_not_answer_holds_nothing_up(tmp_path, monkeypatch):
    asked, released = threading.Event(), threading.Event()

    def stuck(*_):
        asked.set()
        released.wait()
        return 0, b""

    monkeypatch.setattr(last_words, "_tail", stuck)
    try:
        assert exit_of("1 / 0", tmp_path / "log").tracebacks == ()
        wait_until(asked.is_set, "the read")
    finally:
        released.set()


@pytest.mark.parametrize(
    ("script", "posted"),
    [
        ("raise OSError(28, 'No space left on device')", [("OSError", "disk_full")]),
        ("import code; code.InteractiveInterpreter().runsource('1 / 0'); exit(1)", []),
    ],
)
def test_under_run_only_an_uncaught_exception_is_posted(script, posted):
    command = [sys.executable, "-c", f"input(); {script}"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    plain = subprocess.run(command, input=b"\n", stderr=subprocess.PIPE, check=False)
    with (
        open(os.memfd_create(last_words._INBOX), "rb"),
        running(command, env=admitting(os.getpid()), **pipes) as job,
    ):
        words = last_words.LastWords(find_target(job.pid))
        assert (job.communicate(b"\n")[1], job.returncode) == (plain.stderr, plain.returncode)
        assert [(each.type, each.cause) for each in words.read(None)[0]] == posted
