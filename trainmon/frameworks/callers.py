"""Frames whose source misleads about whether they will call a function again."""

from trainmon.frameworks.pattern import Pattern

SERVES = (
    Pattern("concurrent/futures/", "_worker|_process_worker"),
    Pattern("multiprocessing/pool.py", "worker"),
    Pattern("socketserver.py"),
    Pattern(("ray/_private/worker.py", "ray/worker.py"), "main_loop"),
)
"""They take one task after another, in a loop that is native or whose source is not read."""
CALLS_ONCE = Pattern("fire/core.py")
"""Its loop goes through the words of the command line."""
