"""Prints, after each tick, the JSON report that a snapshot of that length would give.

It is a process of its own, so that it can have another user or another GPU driver.
"""

import json
import sys

from trainmon.render.formats import render
from trainmon.session.watch import Watch
from trainmon.sources.live import LiveSource

watch = Watch()
for tick in LiveSource(int(sys.argv[1]), float(sys.argv[2])):
    watch.add(tick)
    print(json.dumps(json.loads(render(watch.report(), "json"))), flush=True)
