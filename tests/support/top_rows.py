"""Synthetic rows for the table of `top`."""

from trainmon.schema.top import JobGpu, TopRow


def cards(*indexes, load=0.3):
    return [JobGpu(index, f"GPU-{index}", None, load, 1 << 30, 1.0) for index in indexes]


def row(pid, verdict=None, cost=None, **fields):
    usual = {"user": "ada", "command": f"python /srv/secret/train{pid}.py", "host": "node"}
    usual |= {"trainers": [pid], "workers": [], "seconds": 900.0, "cpu": 1.0}
    usual |= {"memory_bytes": 1 << 30, "cuda": True}
    if verdict:
        usual |= {"summary": f"Sentence {pid} on /srv/secret.", "seconds_since_look": 130.0}
        usual |= {"steps_per_second": 12.5, "seconds_left": 40_000.0}
    return TopRow(pid=pid, verdict=verdict, cost=cost, **usual | fields)
