"""Serves the latest report to Prometheus."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, start_http_server

from trainmon.errors import UserError, reason_of
from trainmon.render.metrics import ReportMetrics
from trainmon.schema.report import Report


def serve_metrics(address: str, port: int, latest: Callable[[], Report | None]) -> str:
    """The URL. Port 0 takes any that is free."""
    registry = CollectorRegistry()
    registry.register(ReportMetrics(latest))
    try:
        server, _ = start_http_server(port, address, registry)
    except (OSError, UnicodeError) as error:
        reason = reason_of(error) if isinstance(error, OSError) else "that is no address"
        raise UserError(f"Cannot serve metrics on {address} port {port}: {reason}.") from error
    return f"http://{f'[{address}]' if ':' in address else address}:{server.server_port}/metrics"
