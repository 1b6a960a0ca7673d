"""Joining: by a link that a person made, or by a code that a person allows."""

from __future__ import annotations

import secrets
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Literal

from .participants import CAPABILITIES
from .shapes import ABSENT, Name, Shape, items
from .wire import Json, Refused, new_id

if TYPE_CHECKING:
    from .workspace import Workspace

_CODE_LASTS = 600
_LINK_LASTS = 900
_MOST_WAITING = 5
_NO_GOOD = {
    "denied": "A person said no, or withdrew the link.",
    "expired": "It expired before it was used. Ask for a new one.",
    "spent": "It was used already. Ask for a new one.",
}


class Asking(Shape):
    kind: Literal["harness"] = "harness"
    name: Name
    software: Name = ABSENT
    machine: Name = ABSENT
    wants: Annotated[list[Name], items(0, 64)] = ABSENT


class Polling(Shape):
    secret: str


class Redeeming(Polling):
    name: str
    software: str = ABSENT
    machine: str = ABSENT


@dataclass(eq=False)
class Join:
    """A link, or a harness's request to join. `asked` is the body that the harness sent."""

    expires_at: float
    asked: Json = field(default_factory=dict)
    granted: list[str] = field(default_factory=list)
    code: str = ""
    id: str = field(default_factory=lambda: new_id("jrq"))
    secret: str = field(default_factory=lambda: "chips_j_" + secrets.token_urlsafe(24), repr=False)
    decided: str = "waiting"

    @property
    def state(self) -> str:
        """`waiting`, `allowed`, `denied`, `expired` or `spent`."""
        lapsed = self.decided in ("waiting", "allowed") and time.time() >= self.expires_at
        return "expired" if lapsed else self.decided

    def allow(self, capabilities: Iterable[str] | None = None) -> None:
        """Grant what it asked for, or those of them that are named."""
        wants = self.asked.get("wants", [])
        chosen = set(wants if capabilities is None else capabilities)
        self.granted = [name for name in wants if name in chosen and name in CAPABILITIES]
        self.decided = "allowed"

    def deny(self) -> None:
        self.decided = "denied"

    def expire(self) -> None:
        self.expires_at = 0


class Joining:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.links: dict[str, Join] = {}
        self.requests: list[Join] = []

    def make_link(self, capabilities: Iterable[str]) -> str:
        join = Join(time.time() + _LINK_LASTS, granted=list(capabilities), decided="allowed")
        if unknown := set(join.granted) - set(CAPABILITIES):
            raise Refused("invalid_event", f"Chips has no capability called {sorted(unknown)}.")
        self.links[join.secret] = join
        return f"{self._workspace.url}/j/{join.secret}"

    def ask(self, body: Json) -> Json:
        if sum(join.state == "waiting" for join in self.requests) >= _MOST_WAITING:
            raise Refused("rate_limited", "Five requests are waiting already.", refusal="too_many")
        letters = "".join(secrets.choice("ABCDEFGHJKLMNPQRSTUVWXYZ23456789") for _ in range(6))
        join = Join(time.time() + _CODE_LASTS, body, code=f"{letters[:3]}-{letters[3:]}")
        self.requests.append(join)
        return {
            "request_id": join.id,
            "secret": join.secret,
            "code": join.code,
            "expires_in": _CODE_LASTS,
            "interval": self._workspace.limits.join_poll,
        }

    def poll(self, id_: str, secret: str) -> Json:
        join = next((j for j in self.requests if (j.id, j.secret) == (id_, secret)), None)
        if join and join.state == "waiting":
            return {"state": "waiting", "interval": self._workspace.limits.join_poll}
        return self._collect(join)

    def redeem(self, body: Json) -> Json:
        join = self.links.get(body["secret"])
        if join and join.state == "allowed":
            if not body["name"].strip():
                raise Refused("invalid_event", "Say what it is called.", refusal="invalid")
            join.asked = body
        return self._collect(join)

    def _collect(self, join: Join | None) -> Json:
        if join is None:
            raise Refused("unauthorized", "That join request is not valid.", refusal="unknown")
        if join.state in _NO_GOOD:
            raise Refused("forbidden", _NO_GOOD[join.state], refusal=join.state)
        join.decided = "spent"
        name = " ".join(join.asked["name"].split())[:120]
        harness = self._workspace.add_harness(name, join.granted)
        return {
            "kind": "harness",
            "url": self._workspace.url,
            "harness_id": harness.id,
            "token": harness.token,
            "space_id": harness.home.id,
            "capabilities": harness.capabilities,
        }
