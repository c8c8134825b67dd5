"""Keeps the pages of other sites away from a server that listens on this machine alone.

A browser lets any page post to 127.0.0.1, and even read the answer once the page's own host name
has been made to point there. The Origin and Host headers give both away.
"""

import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit

from aiohttp import web

from seq2seq_ctx.serving.protocol import RestError


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def require_own_site(request: web.Request, allowed: Collection[str]) -> None:
    """`allowed` are further host names, such as that of a proxy in front."""
    host, origin = request.headers.get("Host", "localhost"), request.headers.get("Origin")
    names = {host_name(name) for name in allowed} - {""}
    if not is_loopback(host_name(host)) and host_name(host) not in names:
        raise _refusal("Host", host)
    if origin not in (None, f"http://{host}") and host_name(str(origin)) not in names:
        raise _refusal("Origin", str(origin))


def host_name(address: str) -> str:
    """Of a URL, or of a host with or without its port. Empty if it has none."""
    try:
        return urlsplit(address if "://" in address else f"//{address}").hostname or ""
    except ValueError:
        return ""


def _refusal(header: str, value: str) -> RestError:
    advice = "If it is yours, start the server with --allow_host and its name"
    return RestError(f"The {header} {value!r:.100} is not this server's. {advice}", 403)
