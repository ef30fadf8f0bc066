"""Whether a rank on a GPU exchanges by TCP although its host has InfiniBand or RoCE."""

from typing import NamedTuple

from trainmon.analysis.host.traffic import traffic_of
from trainmon.analysis.summary import Summary

_BULK = 50e6  # Bytes a second. Rendezvous and logging send far less.
_SAME_BYTES = 1.5  # TCP over InfiniBand shows in the port's counter too, with its headers.
_OFTEN = 0.25  # Of the looks. A logger's socket is caught sending less often.


class OverSockets(NamedTuple):
    devices: tuple[str, ...]
    sent_bytes_per_second: float
    backed_up: float
    """The share of looks that found bytes waiting in its sockets."""


def over_sockets(summary: Summary) -> OverSockets | None:
    seen = [(tick.time, tick.fabric) for tick in summary.living if tick.fabric]
    if len(seen) < 2 or not summary.gpu.computing:
        return None
    (start, first), (end, last) = seen[0], seen[-1]
    by_rdma = (last.sent_bytes - first.sent_bytes) / (end - start)
    host = traffic_of(summary.ticks, summary.host.usage, summary.seconds)
    sent, received = host.network_out_bytes_per_second, host.network_in_bytes_per_second
    # An exchange sends about as much as it receives, unlike an upload or a streamed data set.
    if not (sent and received) or min(sent, received) < max(_BULK, sent / 2, received / 2):
        return None
    looks = [each.sending_sockets > 0 for _, each in seen if each.sending_sockets is not None]
    its_own = sum(looks) >= max(2, _OFTEN * len(looks))
    by_tcp = its_own and 0 <= by_rdma < _SAME_BYTES * sent
    return OverSockets(last.devices, sent, sum(looks) / len(looks)) if by_tcp else None
