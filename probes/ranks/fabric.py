"""The host's RDMA ports, and whether a rank sends by TCP beside them."""

import glob
import os
from functools import lru_cache

from trainmon.probes.clock import now
from trainmon.probes.linux import procfs
from trainmon.probes.masking.patterns import printable
from trainmon.probes.ranks.connections import sending_sockets
from trainmon.schema.gpu import Fabric

_DEVICES = "/sys/class/infiniband"
_BYTES_A_WORD = 4
_SOON, _SELDOM, _FIRST_LOOKS = 0.0, 5.0, 10
"""The kernel walks all of the host's sockets to list them, so that is soon done less often."""


class FabricProbe:
    def __init__(self, pid: int, devices: str = _DEVICES) -> None:
        self._pid, self._devices = pid, devices
        self._looks, self._next = 0, now()

    def read(self) -> Fabric | None:
        """None on a host without an active port."""
        names, sent = _ports(self._devices, int(now()))
        if not names:
            return None
        if now() < self._next:
            return Fabric(names, sent, None)
        self._looks += 1
        self._next = now() + (_SOON if self._looks < _FIRST_LOOKS else _SELDOM)
        return Fabric(names, sent, sending_sockets(self._pid))


@lru_cache(maxsize=1)
def _ports(devices: str, _second: int) -> tuple[tuple[str, ...], int]:
    """Read once for all ranks, since each counter is a call to the adapter's firmware."""
    names, sent = set(), 0
    for port in glob.glob(f"{glob.escape(devices)}/*/ports/*"):
        if (procfs.read(f"{port}/state") or "").split()[-1:] != ["ACTIVE"]:
            continue
        if (words := (procfs.read(f"{port}/counters/port_xmit_data") or "").strip()).isdecimal():
            names.add(printable(os.path.relpath(port, devices).partition("/")[0]))
            sent += _BYTES_A_WORD * int(words)
    return tuple(sorted(names)), sent
