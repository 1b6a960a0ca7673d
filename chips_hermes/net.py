"""HTTP clients for both wires."""

import ipaddress
from urllib.parse import urlsplit

import httpx

TIMEOUT = httpx.Timeout(30, connect=10)


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def http_client(url: str, key: str | None = None) -> httpx.AsyncClient:
    """A client for one server, with `url` as its base. Loopback bypasses any proxy."""
    return httpx.AsyncClient(
        base_url=url,
        headers={"Authorization": f"Bearer {key}"} if key else None,
        timeout=TIMEOUT,
        limits=httpx.Limits(max_connections=None),
        trust_env=not is_loopback(url),
    )
