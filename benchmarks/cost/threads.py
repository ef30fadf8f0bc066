"""The first ten seconds on a job with thousands of idle Python threads."""

from benchmarks.cost import watchers
from benchmarks.cost.cpu import usage
from benchmarks.cost.jobs import Shape, started
from benchmarks.cost.recorded import Recorded

HEADER = "Watched by", "Samples", "CPU, %", "Verdict"
_CROWDED, _SECONDS = Shape("2,000 threads", ("--python-threads=2000",)), 10


def rows():
    with started(_CROWDED) as job:
        job.resume()
        for version in (watchers.NOW, watchers.RELEASE):
            with watchers.trainmon(job.pid, version=version) as watcher:
                cpu, _ = usage({version: watcher.process}, 0, _SECONDS)[version]
                recorded = Recorded(watcher)
            reads = sum(track.reads for track in recorded.tracks())
            yield version, str(reads), cpu, recorded.digests[-1].verdict
