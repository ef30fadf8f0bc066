"""A snapshot's collectors sample densely for as long as it watches."""

from trainmon.schema.round import ticks_in
from trainmon.sources.remote import RemoteSource
from trainmon.sources.routes import Request, by_prefix

_SECONDS, _CALM_FROM = 19, 13
_TICKS_IN_CALM = 3
"""At most, between those two times."""


def test_a_collector_that_is_asked_to_stay_dense_does_not_settle(busy):
    route = by_prefix("env", Request(busy.pid, _SECONDS, sudo=False, dense=True), alone=False)
    ticks = [tick for each in RemoteSource([route], _SECONDS) for tick in ticks_in(each)]
    late = [tick for tick in ticks if tick.time > ticks[0].time + _CALM_FROM]
    assert len(late) > _TICKS_IN_CALM
