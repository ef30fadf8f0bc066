"""How far from the job's own timers the samples put the start and the end of each save."""

import statistics
import time

from benchmarks.cost import watchers
from benchmarks.cost.jobs import Shape, started
from benchmarks.cost.recorded import Recorded

HEADER = "Watched by", "When", "Edges", "Between samples, s", "Median error, s", "Largest, s"
_SAVING = Shape("Saves", ("--save-for=1.2",))
_STAGES = {"First look": (0, 12), "Later": (14, 38)}


def rows():
    with started(_SAVING) as job:
        job.resume()
        with watchers.both_versions(job.pid) as both:
            time.sleep(_STAGES["Later"][1] + 1)
            recordings = {name: Recorded(each) for name, each in both.items()}
        saves = job.saves()
    for name, recorded in recordings.items():
        tracks = recorded.tracks()
        samples = (sample for track in tracks for sample in track.samples)
        saving = [each for each in samples if any(f.name == "save" for f in each.stack)]
        for stage, (since, until) in _STAGES.items():
            since, until = recorded.began + since, recorded.began + until
            errors = [e for s in saves if since < s[0] < s[1] < until for e in _errors(s, saving)]
            own = [each for each in tracks if since <= (each.start + each.end) / 2 < until]
            between = sum(each.seconds for each in own) / sum(each.reads for each in own)
            figures = between, statistics.median(errors), max(errors)
            yield name, stage, str(len(errors)), *(f"{each:.2f}" for each in figures)


def _errors(save, saving):
    """A save that no sample shows is wrong by its whole length."""
    start, end = save
    near = [each for each in saving if start - 0.9 < (each.start + each.end) / 2 < end + 0.9]
    if not near:
        return end - start, end - start
    return abs(near[0].start - start), abs(near[-1].end - end)
