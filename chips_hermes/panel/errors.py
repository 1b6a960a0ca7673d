"""Turns whatever went wrong in a route into one shape of reply."""

import json
import logging
import traceback

from fastapi import Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from chips_hermes.base import redact
from chips_hermes.base.display import quoted
from chips_hermes.bridge.control.client import NotListening
from chips_hermes.errors import BridgeError

log = logging.getLogger(__name__)
_ROUTES = "GET /api/openapi.json describes every route."


class Problem(BaseModel):
    """`code` lets the page say it in its own language. `cause` and `fix` are in English."""

    code: str
    cause: str
    fix: str


class Refusal(BridgeError):
    """An error that the page knows by its code."""

    def __init__(self, code: str, cause: str, fix: str = "", status: int = 400) -> None:
        super().__init__(cause, fix)
        self.code, self.status = code, status


def reply_to(error: Exception) -> Response:
    refusal = _as_refusal(error)
    cause, fix = redact.strike(refusal.cause), redact.strike(refusal.fix)
    body = json.dumps({"code": refusal.code, "cause": cause, "fix": fix})
    return Response(body, refusal.status, media_type="application/json")


def _as_refusal(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case NotListening():
            return Refusal("no_bridge", error.cause, error.fix, 503)
        case BridgeError():
            return Refusal("refused", error.cause, error.fix)
        case RequestValidationError():  # Its own words repeat the input, which may be a link.
            first = error.errors()[0]
            field = quoted(".".join(map(str, first["loc"])))
            return Refusal("bad_request", f"{field} is wrong: {first['msg']}.", _ROUTES, 422)
        case HTTPException():
            return Refusal("bad_request", f"{error.detail}.", _ROUTES, error.status_code)
    log.error("%s", redact.strike("".join(traceback.format_exception(error))))
    return Refusal(
        "fault",
        "The panel met a fault of its own.",
        "Try again. If it stays, report what the panel's terminal shows.",
        500,
    )
