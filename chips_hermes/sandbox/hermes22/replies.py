"""Reading a request and refusing it, in Hermes's shapes."""

import json
from typing import Any

from aiohttp import web

Json = dict[str, Any]


class Refusal(Exception):
    def __init__(self, status: int, message: str, code: str | None = None) -> None:
        self.status, self.message, self.code = status, message, code

    def response(self) -> web.Response:
        kinds = {401: "gateway_auth_error", 429: "rate_limit_error"}
        kind = kinds.get(self.status, "invalid_request_error")
        error = {"message": self.message, "type": kind, "param": None, "code": self.code}
        wait = {"Retry-After": "1"} if self.status in (429, 503) else None
        if self.code == "admission_queued":
            error["type"], wait = "server_error", {"x-should-retry": "false"}
        return web.json_response({"error": error}, status=self.status, headers=wait)


async def body_of(request: web.Request) -> Json:
    try:
        body = json.loads(await request.read())
    except ValueError:
        body = None
    if not isinstance(body, dict):
        raise Refusal(400, "Invalid JSON")
    return body


def profile_of(request: web.Request) -> str:
    return request.match_info.get("profile", "default")
