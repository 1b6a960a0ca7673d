"""Sends a request again with a new key, when Hermes has been restarted with one."""

from collections.abc import AsyncGenerator, Awaitable, Callable

import httpx

_BEARER = "Bearer "


class KeyRenewal(httpx.Auth):
    """Repeats a request that was refused for its key, which Hermes has not acted on."""

    def __init__(self, key_after_refusal: Callable[[str], Awaitable[str]]) -> None:
        self._key_after_refusal = key_after_refusal

    async def async_auth_flow(
        self, request: httpx.Request
    ) -> AsyncGenerator[httpx.Request, httpx.Response]:
        response = yield request
        refused = request.headers.get("Authorization", "").removeprefix(_BEARER)
        if response.status_code != 401 or not refused:
            return
        if (key := await self._key_after_refusal(refused)) != refused:
            request.headers["Authorization"] = _BEARER + key
            yield request
