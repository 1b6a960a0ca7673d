"""Decides who may ask the panel anything, and what every reply carries."""

import json
import secrets
from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import Request, Response

from chips_hermes.base import redact
from chips_hermes.panel.errors import Refusal, reply_to

HOST = "127.0.0.1"
LARGEST_REQUEST = 4 * 1024 * 1024
SESSION_ROUTE = "/api/session"

_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self' data:",
    "connect-src 'self'",
    f"frame-src http://{HOST}:*",  # Hermes's dashboard.
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_AGAIN = "For a new address, run: chips-hermes panel"


class Session:
    """Holds the one-time code, and the token that it is traded for. Both end with the process."""

    def __init__(self, port: int) -> None:
        self.hosts = (f"{HOST}:{port}", f"localhost:{port}")
        self._code, self._token = secrets.token_urlsafe(32), secrets.token_urlsafe(32)
        self._is_spent = False
        self.address = f"http://{HOST}:{port}/#code={self._code}"

    def trade(self, code: str) -> str:
        if self._is_spent or not _same(code, self._code):
            raise Refusal("signed_out", "That address has been used, or is not ours.", _AGAIN, 401)
        self._is_spent = True
        return self._token

    def admits(self, authorization: str) -> bool:
        scheme, _, token = authorization.partition(" ")
        return scheme.lower() == "bearer" and _same(token, self._token)


class Guard:
    """Stands before every route, so that a new one cannot forget it."""

    def __init__(self, session: Session, learn_keys: Callable[[], None]) -> None:
        self._session, self._learn_keys = session, learn_keys

    async def __call__(
        self, request: Request, answer: Callable[[Request], Awaitable[Any]]
    ) -> Response:
        is_api = request.scope["path"].startswith("/api/")
        response: Response
        try:
            self._check_source(request)
            if is_api:
                self._check_token(request)
                self._learn_keys()  # A route may look for one, or cut a text that holds one.
            _check_size(request)
            response = await answer(request)
            if is_api:
                response = await self._without_keys(response)
        except Exception as error:  # noqa: BLE001 (even a fault's reply must carry the headers)
            self._learn_keys()
            response = reply_to(error)
        response.headers.update(_HEADERS)
        return response

    def _check_source(self, request: Request) -> None:
        host = request.headers.get("host", "")
        origins = request.headers.getlist("origin")
        if host not in self._session.hosts or origins not in ([], [f"http://{host}"]):
            raise Refusal(
                "foreign",
                "The panel answers only its own page.",
                "Use the address that chips-hermes panel printed.",
                403,
            )

    def _check_token(self, request: Request) -> None:
        if (request.method, request.scope["path"]) == ("POST", SESSION_ROUTE):
            return
        if not self._session.admits(request.headers.get("authorization", "")):
            raise Refusal("signed_out", "This browser has not been let in.", _AGAIN, 401)

    async def _without_keys(self, response: Any) -> Response:
        """Strike the keys from a reply, which under /api/ is always JSON or empty."""
        body = b"".join([chunk async for chunk in response.body_iterator])
        if not body:
            return Response(status_code=response.status_code)
        self._learn_keys()
        struck = json.dumps(_struck(json.loads(body), redact.known()))
        return Response(struck, response.status_code, media_type="application/json")


def _check_size(request: Request) -> None:
    length = int(request.headers.get("content-length", 0))
    if length > LARGEST_REQUEST or "transfer-encoding" in request.headers:
        raise Refusal(
            "too_large",
            "The request is over 4 MiB, or does not say how long it is.",
            "Send a smaller one, with a Content-Length.",
            413,
        )


def _struck(value: object, keys: list[str]) -> object:
    if isinstance(value, str):
        return redact.without(value, keys)
    if isinstance(value, list):
        return [_struck(item, keys) for item in value]
    if isinstance(value, dict):
        return {_struck(name, keys): _struck(item, keys) for name, item in value.items()}
    return value


def _same(given: str, secret: str) -> bool:
    return given.isascii() and secrets.compare_digest(given, secret)
