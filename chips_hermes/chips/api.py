"""Chips's HTTP routes, for a harness that has joined."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import httpx
import tenacity

from chips_hermes.base.net import http_client, retry_after, segment
from chips_hermes.base.wire import DEEPEST, TooDeep, pruned, read_object
from chips_hermes.chips.credentials import Credentials
from chips_hermes.chips.events import Context, Listed, Participant
from chips_hermes.errors import ChipsError, Revoked

log = logging.getLogger(__name__)
T = TypeVar("T")
_BACK_OFF = tenacity.wait_random_exponential(multiplier=0.25, max=15)
# Each request takes a connection. Files have places of their own, so they never hold up a call.
CALLS_AT_ONCE = TRANSFERS_AT_ONCE = 8


class Away(ChipsError):
    """Chips did not answer, or not sensibly. The only failure that is worth a retry."""

    def __init__(self, cause: str, wait: float = 0) -> None:
        super().__init__(cause)
        self.wait = wait


class Refused(ChipsError):
    """Chips said no, which is final."""

    def __init__(self, code: str, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.code = code
        self.status = status


async def persist(attempt: Callable[[], Awaitable[T]], tries: int | None = None) -> T:
    """Repeat `attempt` while Chips is away: for good, or `tries` times."""

    def pause(state: tenacity.RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        log.debug("Trying again: %s", error)
        return max(_BACK_OFF(state), error.wait if isinstance(error, Away) else 0)

    async def once() -> T:
        return await attempt()

    return await tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception_type(Away),
        wait=pause,
        stop=tenacity.stop_after_attempt(tries) if tries else tenacity.stop_never,
        reraise=True,
    )(once)


class Api:
    """Sends requests to Chips, a few at a time. The rest wait their turn."""

    def __init__(self, credentials: Credentials) -> None:
        self.url = credentials.url
        self.http = http_client(credentials.url, credentials.token)
        self.transfers = asyncio.Semaphore(TRANSFERS_AT_ONCE)  # Held while a file's bytes move.
        self._calls = asyncio.Semaphore(CALLS_AT_ONCE)

    @contextmanager
    def reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx.HTTPError as error:
            raise Away(f"Chips at {self.url} did not answer ({type(error).__name__}).") from None

    def read(self, response: httpx.Response) -> dict[str, Any]:
        status = response.status_code
        try:
            body = _read_body(response.content or (b"{}" if response.is_success else b""))
        except ValueError:
            # A captive portal or a proxy is speaking, whatever the status says.
            if status != 413:
                raise Away(f"What answers at {self.url} is not Chips.") from None
            body = {}
        if response.is_success:
            return body
        error = body["error"] if isinstance(body.get("error"), dict) else {}
        if status == 401:
            raise Revoked(self.url)
        if status >= 500 or status in (408, 429):
            wait = retry_after(response, error.get("retry_after_seconds"))
            raise Away(f"Chips at {self.url} answered with error {status}.", wait)
        raise Refused(str(error.get("code")), str(error.get("message", f"Error {status}.")), status)

    async def call(self, method: str, path: str, body: object = None) -> dict[str, Any]:
        """One try. Raises Away, Refused or Revoked."""
        async with self._calls:
            with self.reaching():
                return self.read(await self.http.request(method, path, json=body))

    async def register(self, harness: str, **agent: object) -> Listed:
        answer = await self.call("POST", f"/v1/harnesses/{segment(harness)}/agents", agent)
        if answer.get("attached") is False:
            log.warning("%s did not join its room: %s", agent["name"], answer.get("why"))
        return _listed(answer)

    async def agents(self, harness: str) -> list[Listed]:
        answer = await self.call("GET", f"/v1/harnesses/{segment(harness)}/agents")
        return [_listed(each) for each in _objects(answer.get("agents"))]

    async def claim(self, harness: str, space: str, key: str, title: str) -> None:
        body = {"key": key, "space_id": space} | ({"title": title} if title else {})
        await self.call("POST", f"/v1/harnesses/{segment(harness)}/spaces", body)

    async def unclaimed(self, harness: str) -> list[str]:
        answer = await self.call("GET", f"/v1/harnesses/{segment(harness)}/spaces")
        asked = _objects(answer.get("asked"))
        return [str(each.get("space_id")) for each in asked if each.get("state") == "open"]

    async def context(self, space: str) -> Context:
        return Context.model_validate(
            await self.call("GET", f"/v1/spaces/{segment(space)}/context")
        )

    async def participants(self) -> list[Participant]:
        answer = await self.call("GET", "/v1/participants")
        return [Participant.model_validate(each) for each in _objects(answer.get("participants"))]

    async def log(self, space: str | None = None, since: int = 0) -> AsyncIterator[dict[str, Any]]:
        """Give the events of no room, and of this room or else of all that the harness is in now.

        Chips gives none at all for a room that the harness is not in.
        """
        scope = f"&space_id={segment(space)}" if space else ""
        while True:
            page = await self.call("GET", f"/v1/events?since={since}{scope}")
            for event in _objects(page.get("events")):
                yield event
            cursor = page.get("next_cursor", 0)
            if cursor is None:
                return
            if type(cursor) is not int or cursor <= since:
                raise Away("Chips gave a page of its log that leads nowhere.")
            since = cursor

    async def report(self, harness: str, trouble: str | None) -> None:
        body = {"state": "trouble", "reason": trouble} if trouble else {"state": "ok"}
        await self.call("PUT", f"/v1/harnesses/{segment(harness)}/status", body)

    async def file_limit(self) -> int | None:
        limit = (await self.call("GET", "/v1/limits")).get("max_attachment_bytes")
        return limit if isinstance(limit, int) and limit > 0 else None


def _read_body(content: bytes) -> dict[str, Any]:
    """Read an answer. One event that is nested too deeply must not cost its whole page."""
    with suppress(TooDeep):
        return read_object(content)
    return read_object(pruned(content.decode(errors="replace"), DEEPEST))


def _objects(value: object) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _listed(fields: dict[str, Any]) -> Listed:
    try:
        return Listed.model_validate(fields)
    except ValueError:
        raise Away("Chips described an agent without its id or key.") from None
