"""What a watcher's recording shows."""

from itertools import pairwise

from trainmon.recording.reader import Recording
from trainmon.schema.digest import Digest
from trainmon.schema.round import TickOrRound, ticks_in


class Recorded:
    """Stops the watcher. Each `since` counts seconds from its first reading."""

    def __init__(self, watcher):
        assert watcher.process.poll() is None, "The watcher ended early"
        watcher.stop()
        entries = list(Recording.open(watcher.output).scan(ticks=True))
        readings = [each for each in entries if isinstance(each, TickOrRound)]
        self.began, self.ended = readings[0].time, readings[-1].time
        self.digests = [each for each in entries if isinstance(each, Digest)]
        ticks = [tick for reading in readings for tick in ticks_in(reading)]
        self._trainer = ticks[-1].job.pid
        self._tracks = [track for tick in ticks for track in tick.tracks]

    def tracks(self, since=0.0):
        """Of one trainer's main thread."""
        own = (each for each in self._tracks if each.pid == self._trainer and each.is_main)
        return [each for each in own if each.start >= self.began + since]

    def rates(self, since=0.0):
        """Reads a second, and how many independent ones of equal weight they are worth."""
        if not (tracks := self.tracks(since)):
            return "0 (0)"
        seconds = self.ended - tracks[0].start
        reads, worth = sum(each.reads for each in tracks), sum(each.worth for each in tracks)
        return f"{reads / seconds:.1f} ({worth / seconds:.1f})"

    def unsampled(self):
        """The share of the time from the first sample to the last that lies between runs."""
        tracks = self.tracks()
        return 1 - sum(each.seconds for each in tracks) / (tracks[-1].end - tracks[0].start)

    def verdicts(self, since):
        """The share of the time for which each stood."""
        times = [max(self.began + since, each.time) for each in self.digests] + [self.ended]
        shares = {}
        for digest, (start, end) in zip(self.digests, pairwise(times), strict=True):
            if end > start:
                share = (end - start) / (self.ended - self.began - since)
                shares[digest.verdict] = shares.get(digest.verdict, 0.0) + share
        return shares


def listed(shares):
    return ", ".join(f"{verdict} {share:.0%}" for verdict, share in shares.items())
