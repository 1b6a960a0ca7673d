"""Joins Chips, by a link that a person made or by a code that a person allows."""

import asyncio
import base64
import hashlib
import re
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, Field, ValidationError

from chips_hermes import __version__
from chips_hermes.base import redact
from chips_hermes.base.display import printable
from chips_hermes.base.net import http_client, is_loopback
from chips_hermes.chips import local
from chips_hermes.chips.credentials import Credentials
from chips_hermes.errors import JoinError

CAPABILITIES = (
    "agents",
    "new_spaces",
    "forks",
    "new_agents",
    "follows_rooms",
    "restarts",
    "context_files",
    "models",
    "heartbeats",
    "context_windows",
    "jobs",
)
STILL_GOOD = "Your link is still good."
NEW_LINK = "Make a new link in Chips, under Agents, Connect a harness."

_LINK = re.compile(r"(?i:(https?://[^\s/?#@]+))([^\s?#]*)/j/([A-Za-z0-9_-]{22,120})/?(?:[?#]\S*)?")
_DEAD = {"spent": "was used already", "expired": "has expired", "denied": "was withdrawn"}
_Reply = TypeVar("_Reply", bound=BaseModel)


class DeadLink(JoinError):
    """The link was real, and is used up."""


@dataclass(frozen=True)
class Link:
    url: str
    secret: str = field(repr=False)

    @classmethod
    def parse(cls, text: str) -> "Link":
        # Pasted from a chat or a mail, a link brings quotes, brackets or a full stop along.
        match = _LINK.fullmatch(text[:4000].strip().strip("\"'`<>“”‘’.,\u200b\ufeff"))
        if match is None or not _is_address(match[1] + match[2]):
            raise JoinError(
                "That is not a join link, which looks like http://HOST:4431/j/chips_j_….",
                "Copy the whole link from Chips again.",
            )
        redact.remember(match[3])
        return cls(local.steady(match[1].lower() + match[2]), match[3])

    @property
    def digest(self) -> str:
        """In the form that Chips's SDK keeps, so a link that the Node bridge spent is known."""
        digest = hashlib.sha256(self.secret.encode()).digest()
        return base64.urlsafe_b64encode(digest).decode().rstrip("=")


class _Asked(BaseModel, defer_build=True):
    request_id: str
    secret: str
    code: str = Field(pattern=r"^[\w -]{1,40}$")
    expires_in: float
    interval: float = Field(ge=0)


class _Joined(BaseModel, defer_build=True):
    url: str = Field(pattern="^https?://")
    harness_id: str
    token: str = Field(pattern="^[!-~]+$")
    space_id: str | None = None
    capabilities: tuple[str, ...] = ()


async def by_link(link: Link, name: str) -> Credentials:
    async with http_client(link.url) as http:
        try:
            body = {"secret": link.secret} | _introduction(name)
            response = await http.post("/v1/join/redeem", json=body)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise _unreachable(link.url, error, STILL_GOOD) from None
        except httpx.HTTPError:
            raise JoinError(
                f"Chips at {link.url} did not answer the join.",
                "Try the same link again, and make a new one if it turns out to be used.",
            ) from None
    if response.status_code == 200:
        return _credentials(response, link.url)
    if why := _DEAD.get(_refusal(response)):
        raise DeadLink(f"That link {why}: a link works once, for 15 minutes.", NEW_LINK)
    if response.status_code == 401:
        raise JoinError(
            f"Chips at {link.url} does not know that link.",
            "Check that it was copied whole, or make a new one.",
        )
    raise _refused(response, link.url, STILL_GOOD)


async def by_code(
    url: str, name: str, wants: Sequence[str], show: Callable[[str], None]
) -> Credentials:
    """Ask to join, `show` the code, and wait for a person to allow it."""
    async with http_client(url) as http:
        try:
            body = {"kind": "harness", "wants": list(wants)} | _introduction(name)
            response = await http.post("/v1/join", json=body)
        except httpx.HTTPError as error:
            raise _unreachable(url, error) from None
        if not response.is_success:
            raise _refused(response, url)
        asked = _read(_Asked, response, url)
        redact.remember(asked.secret)
        show(asked.code)
        try:
            async with asyncio.timeout(asked.expires_in + 2 * asked.interval):
                response = await _decision(http, asked)
        except TimeoutError:
            raise _nobody_decided() from None
    if response.status_code == 200:
        return _credentials(response, url)
    if _refusal(response) == "expired":
        raise _nobody_decided()
    if _refusal(response) == "denied":
        raise JoinError(
            "The request to join was not allowed in Chips.",
            "Ask an owner or admin of the workspace, then run this again.",
        )
    raise _refused(response, url)


async def _decision(http: httpx.AsyncClient, asked: _Asked) -> httpx.Response:
    route = f"/v1/join/{quote(asked.request_id, safe='')}/redeem"
    pause = asked.interval
    while True:
        await asyncio.sleep(pause)
        try:
            response = await http.post(route, json={"secret": asked.secret})
        except httpx.HTTPError:
            continue
        if response.status_code not in (202, 429) and not response.is_server_error:
            return response
        pause = max(asked.interval, _retry_after(response))


def _is_address(url: str) -> bool:
    try:
        parsed = httpx.URL(url)
        return bool(parsed.host.encode("idna")) and (parsed.port or 0) < 65536
    except (httpx.InvalidURL, ValueError):
        return False


def _introduction(name: str) -> dict[str, Any]:
    machine = socket.gethostname()[:60] or "unknown"
    return {"name": name, "machine": machine, "software": f"chips-hermes {__version__}"}


def _credentials(response: httpx.Response, asked_at: str) -> Credentials:
    joined = _read(_Joined, response, asked_at)
    redact.remember(joined.token)
    # A server that knows only its loopback address gives that to other machines too.
    astray = is_loopback(joined.url) and not is_loopback(asked_at)
    return Credentials(
        url=asked_at if astray else local.steady(joined.url.rstrip("/")),
        token=joined.token,
        harness_id=joined.harness_id,
        space_id=joined.space_id,
        capabilities=joined.capabilities,
        joined_here=True,
    )


def _read(model: type[_Reply], response: httpx.Response, url: str) -> _Reply:
    try:
        return model.model_validate_json(response.content)
    except ValidationError:
        raise _not_chips(url) from None


def _error(response: httpx.Response) -> dict[str, Any]:
    try:
        error = response.json()["error"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return {}
    return error if isinstance(error, dict) else {}


def _refusal(response: httpx.Response) -> str:
    return str(_error(response).get("refusal"))


def _retry_after(response: httpx.Response) -> int:
    said = str(_error(response).get("retry_after_seconds") or response.headers.get("Retry-After"))
    return int(said) if re.fullmatch("[0-9]{1,6}", said) else 0


def _refused(response: httpx.Response, url: str, comfort: str = "") -> JoinError:
    if _refusal(response) == "too_many":
        cause = "Too many requests to join are waiting in Chips."
        fix = "Allow or refuse one there, then run this again."
    elif response.status_code == 429:
        cause = "Chips was asked too often from this machine."
        fix = f"Run this again in {_retry_after(response) or 60} seconds."
    elif response.is_server_error:
        cause = f"Chips at {url} answered with error {response.status_code}."
        fix = "Run this again in a moment."
    elif message := _error(response).get("message"):
        said = printable(str(message)[:200])
        cause, fix = f"Chips refused the join: {said.rstrip('.')}.", "Correct that, and try again."
    else:
        return _not_chips(url)
    return JoinError(cause, f"{fix} {comfort}".strip())


def _unreachable(url: str, error: httpx.HTTPError, comfort: str = "") -> JoinError:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        cause = f"The certificate of Chips at {url} is not trusted."
        fix = "Renew it, or name its authority's file in SSL_CERT_FILE."
    else:
        cause = f"Chips at {url} cannot be reached from this machine."
        fix = "Check that it runs, and that this machine is on its network or tailnet."
    return JoinError(cause, f"{fix} {comfort}".strip())


def _not_chips(url: str) -> JoinError:
    return JoinError(f"What answers at {url} is not Chips.", "Check the address.")


def _nobody_decided() -> JoinError:
    return JoinError(
        "Nobody allowed the request to join before it expired.", "Run this again for a new code."
    )
