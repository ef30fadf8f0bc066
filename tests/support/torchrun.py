"""Starts real jobs of several ranks, on loopback."""

import contextlib
import os
import signal
import socket

from trainmon.probes.linux.tree import ProcessTree

LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"}
"""With the launcher's store, restarted ranks may read the addresses of the dead ones."""


def torchrun_arguments(ranks, *options):
    """For a Python interpreter. The script follows."""
    meeting = ("--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1")
    return ["-m", "torch.distributed.run", *meeting, f"--nproc-per-node={ranks}", *options]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def signal_all(leader, number=signal.SIGKILL):
    """torchrun gives each rank a session of its own."""
    groups = []
    for pid in (leader, *ProcessTree().descendants(leader)):
        with contextlib.suppress(ProcessLookupError):
            groups += [pid] * (os.getpgid(pid) == pid)
    for group in groups:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(group, number)
