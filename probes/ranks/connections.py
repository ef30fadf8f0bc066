"""Which processes have a TCP connection to each other. Ranks keep theirs open."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from trainmon.probes.linux import procfs

_ESTABLISHED = "01"
_IPV4_IN_IPV6 = "0000000000000000FFFF0000"
_Ends = tuple[str, str]


def connected(pids: Iterable[int]) -> Iterator[tuple[int, int]]:
    tables: dict[str | None, dict[str, _Ends]] = {}
    holders: dict[tuple[str | None, _Ends], list[int]] = defaultdict(list)
    for pid in pids:
        network = procfs.link(f"/proc/{pid}/ns/net")
        for socket in _sockets(pid):
            if network not in tables:
                tables[network] = dict(_connections(pid))
            if ends := tables[network].get(socket):
                holders[network, ends].append(pid)
    for (network, (near, far)), ours in holders.items():
        theirs = holders.get((network, (far, near)), ())
        yield from ((one, other) for one in ours for other in theirs if one < other)


def sending_sockets(pid: int) -> int:
    """Its connections to another address that have bytes waiting to be sent or acknowledged."""
    own = set(_sockets(pid))
    return sum(
        row[9] in own and _address(row[1]) != _address(row[2]) and int(row[4][:8], 16) > 0
        for row in _established(pid)
    )


def _address(end: str) -> str:
    return end.partition(":")[0]


def _sockets(pid: int) -> Iterator[str]:
    for descriptor in procfs.numbered(f"/proc/{pid}/fd") or ():
        if (path := procfs.link(f"/proc/{pid}/fd/{descriptor}") or "").startswith("socket:["):
            yield path.removeprefix("socket:[")[:-1]


def _connections(pid: int) -> Iterator[tuple[str, _Ends]]:
    for columns in _established(pid):
        near, far = (end.removeprefix(_IPV4_IN_IPV6) for end in columns[1:3])
        yield columns[9], (near, far)


def _established(pid: int) -> Iterator[list[str]]:
    for table in ("tcp", "tcp6"):
        for line in (procfs.read(f"/proc/{pid}/net/{table}") or "").splitlines()[1:]:
            columns = line.split()
            if len(columns) > 9 and columns[3] == _ESTABLISHED:
                yield columns
