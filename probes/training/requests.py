"""The server that a loop sends its requests to. Only its host and port leave the probes."""

import re
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import urlsplit

from trainmon.probes.cpython.frames import Scope
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.cpython.objects import Objects
from trainmon.probes.masking.patterns import HIDDEN, is_wordlike

_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443}
_URLS_AT = ("url", "_full_url", "base_url", "endpoint", "_url", "_base_url")
_HOST = re.compile(r"[\w.:-]{1,253}", re.ASCII)
_MOST_VARIABLES, _MOST_ATTRIBUTES = 200, 32


class Requests:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects

    def peer(self, scopes: list[Scope]) -> str | None:
        """`scopes` go from the loop's frame inwards. Where several servers fit, none is named."""
        objects = self._objects
        for scope in reversed(scopes):
            if found := self._named_by(scope.locals):
                return _the_one(found)
        loop = scopes[0]
        found = self._named_by(objects.attributes(loop.variable("self"), _MOST_ATTRIBUTES))
        return _the_one(found or self._named_by(objects.values(loop.globals, _MOST_VARIABLES)))

    def _named_by(self, variables: Iterable[int]) -> set[str]:
        """A connection is better evidence than a URL that lies about."""
        connections: set[str | None] = set()
        urls: set[str | None] = set()
        for each in filter(None, variables):
            with suppress(Unreadable):
                kind = self._objects.kind(each).name
                if kind == "str":
                    urls.add(self._of_url(each))
                elif kind not in ("module", "type"):
                    connections.add(self._of_connection(each))
                    urls.update(self._of_url(self._objects.attribute(each, at)) for at in _URLS_AT)
        return set(filter(None, connections)) or set(filter(None, urls))

    def _of_connection(self, address: int) -> str | None:
        objects = self._objects
        host = objects.attribute(address, "host") or objects.attribute(address, "_dns_host")
        port = objects.number_at(address, "port") if host else None
        return _shown(objects.text(host), port) if port else None

    def _of_url(self, address: int) -> str | None:
        if self._objects.kind(address).name != "str":
            return None
        try:
            url = urlsplit(self._objects.text(address))
            port = url.port or _PORTS.get(url.scheme)
        except ValueError:
            return None
        # A password with a slash in it would put a part of the login where the host belongs.
        ambiguous = "@" in url.path + url.query + url.fragment
        return _shown(url.hostname, port) if url.hostname and port and not ambiguous else None


def _the_one(peers: set[str]) -> str | None:
    return peers.pop() if len(peers) == 1 else None


def _shown(host: str, port: int) -> str | None:
    if not (_HOST.fullmatch(host) and 0 < port < 1 << 16):
        return None
    if ":" in host:
        return f"[{host}]:{port}" if re.fullmatch("[0-9a-fA-F:.]+", host) else None
    return ".".join(each if is_wordlike(each) else HIDDEN for each in host.split(".")) + f":{port}"
