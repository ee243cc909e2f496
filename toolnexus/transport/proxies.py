"""Speaking to an HTTP proxy. `environment.py` says which one, if any."""

from __future__ import annotations

from ..base.errors import NetworkError
from .connection import HttpConnection
from .wire import Url, encode_head


def go_through(proxy: Url, connection: HttpConnection) -> None:
    """Make a connection to the proxy serve its origin: by a tunnel, if that is https."""
    headers = {"Proxy-Authorization": proxy.credentials} if proxy.credentials else {}
    if connection.origin.scheme == "http":
        connection.proxy_headers = headers
        return
    address = connection.origin.address
    connection.sock.send(encode_head("CONNECT", address, {"Host": address, **headers}))
    status = connection.read_head("CONNECT").status
    if not 200 <= status < 300:
        raise NetworkError(f"the proxy {proxy.authority} refused to reach {address}: HTTP {status}")
