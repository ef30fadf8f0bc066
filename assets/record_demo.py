"""Makes the recording that `trainmon demo` replays without torch. Run it on an idle machine.

The readings are those of a real run. Only the names of this machine's host, folders and other
processes are replaced.
"""

import argparse
import os
import socket
import sys
import sysconfig
from pathlib import Path

import msgspec
from msgspec.structs import replace

from trainmon.demo.launch import running
from trainmon.demo.scenarios import DEFAULT, JOBS_FOLDER, RECORDING, SCENARIOS
from trainmon.recording.stores import MemoryStore
from trainmon.recording.writer import Writer
from trainmon.schema.tick import Tick
from trainmon.session.monitor import Monitor
from trainmon.sources.live import LiveSource

PROJECT = "/home/user/project"


def neutral(tick, scratch):
    folders = {
        JOBS_FOLDER: PROJECT,
        scratch: "/data",
        sys.prefix: "/opt/venv",
        sys.base_prefix: "/usr",
        sysconfig.get_path("stdlib"): f"/usr/lib/python{sysconfig.get_python_version()}",
    }
    folders |= {Path(old).resolve(): new for old, new in folders.items()}
    text = msgspec.json.encode(tick).decode()
    for old in sorted(folders, key=lambda each: -len(str(each))):
        text = text.replace(str(old), folders[old])
    tick = msgspec.json.decode(text, type=Tick)
    limits = tick.limits
    if limits and limits.quota:
        limits = replace(limits, quota=replace(limits.quota, cgroup="/sys/fs/cgroup/job"))
    tick = replace(
        tick,
        job=replace(tick.job, host="demo", command=f"python {SCENARIOS[DEFAULT].script}"),
        host=tick.host and replace(tick.host, kernel=None),
        limits=limits,
        neighbours=tuple(replace(each, name="other") for each in tick.neighbours),
        mounts=(),
    )
    text = msgspec.json.encode(tick).decode()
    for own in (f'"{socket.gethostname()}"', f"{Path.home()}/", f"{JOBS_FOLDER.parents[2]}/"):
        assert own not in text, f"A tick still holds {own}"
    return tick


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--any-verdict", action="store_true", help="accept a busy machine's")
    options = parser.parse_args()
    with running(SCENARIOS[DEFAULT], fixed=False) as pid:
        scratch = os.readlink(f"/proc/{pid}/cwd")
        ticks = list(LiveSource(pid, options.seconds))
    store = MemoryStore()
    monitor = Monitor([Writer(store, PROJECT)], PROJECT, every_tick=True)
    for tick in ticks:
        monitor.add(neutral(tick, scratch))
    monitor.finish()
    verdict = monitor.latest.verdict
    if verdict != "slow_workers" and not options.any_verdict:
        sys.exit(f"The verdict was {verdict}, so nothing was written. Is the machine idle?")
    size = RECORDING.write_bytes(store.read(0, store.span[1]))
    print(f"Wrote {RECORDING}: {size / 1000:.0f} kB, {verdict}")


if __name__ == "__main__":
    main()
