"""Sends a request again with a new key, when Hermes has been restarted with one."""

from collections.abc import AsyncGenerator, Awaitable, Callable

import httpx

_BEARER = "Bearer "
_MOST_REMEMBERED = 1000


class KeyRenewal(httpx.Auth):
    """Repeats a request that was refused for its key, which Hermes has not acted on.

    Hermes keeps idempotency keys apart for each API key. So a request that it may already have
    taken keeps the API key that it first had: with another, it would run twice.
    """

    def __init__(self, key_after_refusal: Callable[[str], Awaitable[str]]) -> None:
        self._key_after_refusal = key_after_refusal
        self._maybe_taken: dict[str, str] = {}  # The Authorization, by Idempotency-Key.

    async def async_auth_flow(
        self, request: httpx.Request
    ) -> AsyncGenerator[httpx.Request, httpx.Response]:
        idempotency_key = request.headers.get("Idempotency-Key", "")
        if earlier := self._maybe_taken.get(idempotency_key):
            request.headers["Authorization"] = earlier
            yield request
            return
        if idempotency_key:
            self._note_when_sent(request, idempotency_key)
        response = yield request
        refused = request.headers.get("Authorization", "").removeprefix(_BEARER)
        if response.status_code == 401 and refused:
            self._maybe_taken.pop(idempotency_key, None)
            if (key := await self._key_after_refusal(refused)) != refused:
                request.headers["Authorization"] = _BEARER + key
                response = yield request
        if response.status_code in (401, 429, 503):
            self._maybe_taken.pop(idempotency_key, None)

    def _note_when_sent(self, request: httpx.Request, idempotency_key: str) -> None:
        async def trace(event: str, _: object) -> None:
            if event.endswith("send_request_body.started"):
                self._maybe_taken[idempotency_key] = request.headers.get("Authorization", "")
                if len(self._maybe_taken) > _MOST_REMEMBERED:
                    del self._maybe_taken[next(iter(self._maybe_taken))]

        request.extensions["trace"] = trace
