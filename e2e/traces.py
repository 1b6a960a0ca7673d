"""Where words can be found afterwards: in a prompt, Hermes's sessions, and a bridge's state."""

import asyncio
import json
import secrets
import time

from chips_hermes.base.net import http_client
from chips_hermes.sandbox.waiting import PATIENCE


def word(stem):
    """One that no other test has said to a shared Hermes."""
    return f"{stem}-{secrets.token_hex(4)}"


async def shown(model, room):
    """What the model is shown at a turn in this room."""
    asked = word("recall")
    assert (await room.turn(asked)).state == "done"
    return await model.heard(asked)


def in_state(bridge, words):
    """The files of the bridge's state, its log among them, that hold the words."""
    files = [*bridge.paths.state.rglob("*"), bridge.paths.log]
    return [path.name for path in files if words.encode() in _bytes_of(path)]


def _bytes_of(path):
    try:
        return path.read_bytes() if path.is_file() else b""
    except FileNotFoundError:
        return b""


def say_again(chips, event):
    """Deliver an event a second time."""
    chips.trouble.send({"frame": "event", "event": event})


class Sessions:
    """A profile's sessions, as Hermes's own routes show them."""

    def __init__(self, hermes, profile="default"):
        self._url = hermes.url + ("" if profile == "default" else f"/p/{profile}")
        self._key = hermes.keys[profile]

    async def _get(self, path, **query):
        async with http_client(self._url, self._key) as http:
            response = await http.get(f"/api/sessions{path}", params=query)
        return None if response.status_code == 404 else response.raise_for_status().json()

    async def get(self, session):
        return (await self._get(f"/{session}") or {}).get("session")

    async def holding(self, words):
        """The ids of the recent sessions that show the words as their own."""
        rows = (await self._get("", include_children="true", limit=12))["data"]
        return [row["id"] for row in rows if await self.shows(row["id"], words)]

    async def shows(self, session, words):
        """Whether a session shows the words as its own. Hermes may not list an archived one."""
        shown = await self._get(f"/{session}/messages") or {}
        return shown.get("session_id") == session and words in json.dumps(shown["data"])

    async def of(self, words):
        (session,) = await self.holding(words)
        return session

    async def state(self, session):
        if (found := await self.get(session)) is None:
            return "gone"
        marked = found.get("archived") or (found.get("title") or "").startswith("[archived]")
        return "archived" if marked else "open"

    async def become(self, session, state):
        deadline = time.monotonic() + PATIENCE
        while (now := await self.state(session)) != state:
            assert time.monotonic() < deadline, f"{session} is {now}, and never became {state}."
            await asyncio.sleep(0.05)
