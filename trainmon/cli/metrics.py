"""Serves the latest report to Prometheus."""

import threading
import time
from collections.abc import Callable

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.registry import Collector

from trainmon.errors import UserError, reason_of
from trainmon.render.metrics import ReportMetrics
from trainmon.schema.report import Report

SCRAPE_PATIENCE = 90.0
"""Seconds. By default Prometheus comes once a minute."""
_TO_ANSWER = 1.0  # Seconds for the server's thread to send what it has been given.
_LOOK_AGAIN = 0.1


def serve(address: str, port: int, metrics: Collector) -> str:
    """Starts the server, and returns its URL. Port 0 takes any that is free."""
    registry = CollectorRegistry()
    registry.register(metrics)
    try:
        server, _ = start_http_server(port, address, registry)
    except (OSError, UnicodeError) as error:
        reason = reason_of(error) if isinstance(error, OSError) else "that is no address"
        raise UserError(f"Cannot serve metrics on {address} port {port}: {reason}.") from error
    host = f"[{address}]" if ":" in address else address
    return f"http://{host}:{server.server_port}/metrics"


class Exporter:
    def __init__(self, address: str, port: int, latest: Callable[[], Report | None]) -> None:
        self._latest = latest
        self._crash_served = threading.Event()
        self.url = serve(address, port, ReportMetrics(self._serve))

    def await_scrape(self, gives_up: Callable[[], bool]) -> None:
        """Of a crash, which would otherwise vanish with this process."""
        deadline = time.monotonic() + SCRAPE_PATIENCE
        while not gives_up() and time.monotonic() < deadline:
            if self._crash_served.wait(_LOOK_AGAIN):
                time.sleep(_TO_ANSWER)
                return

    def _serve(self) -> Report | None:
        report = self._latest()
        if report and report.verdict == "crashed":
            self._crash_served.set()
        return report
