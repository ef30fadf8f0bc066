"""What a rank's fellows on this host take of its cores."""

from collections.abc import Mapping, Sequence

from trainmon.schema.tick import Peers, Process


class PeerMeter:
    """Adds up gains, since a total over processes would fall whenever a worker ends."""

    def __init__(self) -> None:
        self._seen: dict[tuple[int, float], float] = {}
        self._totals: dict[int, float] = {}

    def read(self, families: Mapping[int, Sequence[Process]]) -> dict[int, Peers]:
        """Both are by the trainer's PID."""
        before, self._seen, gains = self._seen, {}, dict.fromkeys(families, 0.0)
        for trainer, processes in families.items():
            for each in processes:
                used = self._seen[each.pid, each.started] = each.user_time + each.system_time
                gains[trainer] += used - before.get((each.pid, each.started), used)
        cores = {pid: set(family[0].cores) if family else set() for pid, family in families.items()}
        self._totals = {
            pid: self._totals.get(pid, 0.0)
            + sum(gain for peer, gain in gains.items() if peer != pid and cores[pid] & cores[peer])
            for pid in families
        }
        return {
            pid: Peers(tuple(peer for peer in families if peer != pid), round(total, 2))
            for pid, total in self._totals.items()
            if len(families) > 1
        }
