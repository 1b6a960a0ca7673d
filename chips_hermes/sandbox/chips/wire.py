"""The wire's small words: ids, times, lengths and refusals."""

import re
import secrets
import time
from datetime import UTC, datetime
from typing import Any

Json = dict[str, Any]

ULID = "[0-7][0-9A-HJKMNP-TV-Z]{25}"
NO_REPLY = re.compile(r"[\s`*_\"'“”]*NO_REPLY[\s`*_\"'“”.!]*")
_CROCKFORD = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"

HTTP_STATUS = {
    "invalid_frame": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "stale_file": 409,
    "stale_context": 409,
    "payload_too_large": 413,
    "invalid_event": 422,
    "rate_limited": 429,
    "internal": 500,
}


class Refused(Exception):
    """Chips says no, to a harness or to a person.

    `since` is the monotonic time of the person's act that made the answer no, where one did.
    `details` go on the wire beside the code and the message.
    """

    def __init__(
        self, code: str, message: str, *, since: float | None = None, **details: Any
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.since = since
        self.details = details


def new_id(prefix: str) -> str:
    bits = (time.time_ns() // 1_000_000) << 80 | secrets.randbits(80)
    return prefix + "_" + "".join(_CROCKFORD[bits >> shift & 31] for shift in range(125, -1, -5))


def timestamp(offset: float = 0) -> str:
    """Now, or `offset` seconds from now, as Chips writes a time."""
    moment = datetime.fromtimestamp(time.time() + offset, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def units(text: str) -> int:
    """A text's length as JavaScript counts it, in UTF-16 units."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


def given(**fields: Any) -> Json:
    """The fields that have a value: Chips leaves a field out rather than sending null."""
    return {name: value for name, value in fields.items() if value is not None}
