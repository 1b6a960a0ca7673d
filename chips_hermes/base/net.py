"""HTTP clients for both wires."""

import ipaddress
import ssl
from urllib.parse import quote, urlsplit

import httpx

from chips_hermes.errors import ConfigError

TIMEOUT = httpx.Timeout(30, connect=10)
# Callers bound their own requests. httpx's bound can lose a place to a cancelled one for good.
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=16)


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def http_client(url: str, key: str | None = None) -> httpx.AsyncClient:
    """A client for one server, with `url` as its base. Loopback bypasses any proxy."""
    try:
        return httpx.AsyncClient(
            base_url=url,
            headers={"Authorization": f"Bearer {key}"} if key else None,
            timeout=TIMEOUT,
            limits=_LIMITS,
            trust_env=not is_loopback(url),
            verify=_authorities(url),
        )
    except OSError:
        raise ConfigError(
            "SSL_CERT_FILE or SSL_CERT_DIR does not lead to certificates.",
            "Correct it, or unset it.",
        ) from None
    except (ImportError, ValueError, httpx.InvalidURL):
        # The value is not repeated, since it may hold a password.
        raise ConfigError(
            "A proxy variable (HTTP_PROXY, HTTPS_PROXY, ALL_PROXY or NO_PROXY) cannot be used.",
            "Name an http:// or https:// proxy there, not a SOCKS one, or unset it.",
        ) from None


def _authorities(url: str) -> ssl.SSLContext:
    if url.startswith("http://"):
        # Plain HTTP needs no authorities, which are slow to load. This context trusts none.
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # A client that ignores the proxy variables would ignore SSL_CERT_FILE too.
    return httpx.create_ssl_context(trust_env=True)


def segment(name: str) -> str:
    """An id as one part of a path, whatever it holds."""
    return quote(name, safe="").replace(".", "%2E")


def retry_after(response: httpx.Response, said: object = None) -> float:
    """How many seconds the server asked to be left alone, up to a minute."""
    wait = str(said if said is not None else response.headers.get("Retry-After", ""))
    return min(int(wait), 60) if wait.isascii() and wait.isdigit() and len(wait) < 10 else 0
