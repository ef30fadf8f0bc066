"""A source that plays ticks, and notes what it is asked to do."""


class Replayed:
    def __init__(self, ticks):
        self.ticks, self.time, self.refreshed, self.stopped = ticks, 0.0, [], False

    def __iter__(self):
        for tick in self.ticks:
            self.time = tick.time
            yield tick
            if self.stopped:
                return

    def refresh(self):
        self.refreshed.append(self.time)

    def stop(self):
        self.stopped = True
