"""Chips ids, derived from what caused them, so that doing a thing twice names it alike."""

import hashlib

_CROCKFORD = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"


def derive(prefix: str, *causes: object) -> str:
    digest = hashlib.sha256("\0".join(map(str, causes)).encode()).digest()
    number = int.from_bytes(digest[:16])
    return prefix + "_" + "".join(_CROCKFORD[number >> shift & 31] for shift in range(125, -1, -5))


def message_id(event_id: str) -> str:
    return "msg_" + event_id.removeprefix("evt_")
