"""Reads, forks, archives and deletes sessions."""

import asyncio
import hashlib
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any
from weakref import WeakValueDictionary

from chips_hermes.base.net import segment
from chips_hermes.base.wire import Tolerant
from chips_hermes.hermes.client import Away, Client, Refused
from chips_hermes.hermes.events import Spent

PREFIX = "chips-"
_ARCHIVED = "[archived] "
_LONGEST_TITLE = 100
_LONGEST_LINEAGE = 200
_PAGE = 500
_CONTINUATION = re.compile(r"\d{8}_\d{6}_[0-9a-f]{6}")  # How Hermes names a compressed session.

_LOCKS: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()

Message = dict[str, Any]


class Session(Tolerant):
    id: str
    model: str = ""
    title: str = ""
    parent_session_id: str | None = None
    end_reason: str | None = None
    started_at: float = 0
    api_call_count: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    estimated_cost_usd: float = 0
    actual_cost_usd: float = 0

    def spent_since(self, earlier: "Session") -> Spent:
        read = self.cache_read_tokens - earlier.cache_read_tokens
        written = self.cache_write_tokens - earlier.cache_write_tokens
        return Spent(
            model=self.model,
            # A session counts fresh tokens only; a run, like Chips, counts all that was read.
            input_tokens=self.input_tokens - earlier.input_tokens + read + written,
            output_tokens=self.output_tokens - earlier.output_tokens,
            cache_read_tokens=read or None,
            cache_write_tokens=written or None,
            cost_usd=self.actual_cost_usd - earlier.actual_cost_usd
            or self.estimated_cost_usd - earlier.estimated_cost_usd,
        )


@dataclass(frozen=True)
class Transcript:
    lineage: list[str]  # From the id that was asked for to the one that the session has now.
    messages: list[Message] | None  # None when Hermes would only show a fork's.


def name(*causes: object) -> str:
    """A session id of the bridge's own."""
    return PREFIX + hashlib.sha256("\0".join(map(str, causes)).encode()).hexdigest()[:24]


def _path(session: str, route: str = "") -> str:
    return f"/api/sessions/{segment(session)}{route}"


def _alone_with(client: Client, session: str) -> asyncio.Lock:
    """Give the lock that keeps others from the fork which a `peek` makes and then deletes.

    That fork has one fixed name, so that what a crash leaves can be found.
    """
    return _LOCKS.setdefault((client.profile.url, session), asyncio.Lock())


async def _call(client: Client, method: str, path: str, **request: Any) -> dict[str, Any] | None:
    """None for a session that does not exist, as one that never spoke does not."""
    try:
        return await client.call(method, path, **request)
    except Refused as refusal:
        if refusal.status != 404:
            raise
        return None


async def get(client: Client, session: str) -> Session | None:
    answer = await _call(client, "GET", _path(session))
    try:
        return None if answer is None else Session.model_validate(answer.get("session"))
    except ValueError:
        raise Away(f"{client.name} described a session without its id.") from None


async def transcript(client: Client, session: str) -> Transcript:
    """Follows a compression to the new id, but never a fork, which belongs to another room."""
    answer = await _call(client, "GET", _path(session, "/messages"))
    if answer is None:
        return Transcript([session], [])
    rows, followed = answer.get("data"), str(answer.get("session_id") or session)
    if not isinstance(rows, list):
        raise Away(f"{client.name} listed no messages for a session.")
    lineage = await _lineage(client, session, followed)
    ours = lineage[-1] == followed
    return Transcript(lineage, [row for row in rows if isinstance(row, dict)] if ours else None)


async def _lineage(client: Client, session: str, followed: str) -> list[str]:
    """The compressions that lead from `session` towards `followed`, up to the first fork."""
    chain: list[Session] = []
    current: str | None = followed
    while followed != session and current and len(chain) < _LONGEST_LINEAGE:
        if (found := await get(client, current)) is None:
            break
        chain.insert(0, found)
        current = None if current == session else found.parent_session_id
    lineage = [session]
    if chain and chain[0].id == session:
        for parent, child in pairwise(chain):
            if not _continues(parent, child):
                break
            lineage.append(child.id)
    return lineage


def _continues(parent: Session, child: Session) -> bool:
    # A session keeps the first reason that ended it, so a fork hides a later compression.
    if parent.end_reason == "branched":
        return _CONTINUATION.fullmatch(child.id) is not None
    return parent.end_reason == "compression" and not child.id.startswith(PREFIX)


async def branch(client: Client, session: str, copy: str) -> None:
    """Fork it from the id that it has now."""
    async with _alone_with(client, session):
        await fork(client, (await transcript(client, session)).lineage[-1], copy)


async def fork(client: Client, session: str, copy: str) -> None:
    """Harmless to repeat. A session that never spoke leaves nothing to copy."""
    try:
        answer = await _call(client, "POST", _path(session, "/fork"), json={"id": copy})
    except Refused:
        # 409 is the repeat. 0.19 also answers 400, for a title it dislikes, once it has copied.
        if await get(client, copy) is None:
            raise
        return
    if answer and _ARCHIVED in str(answer.get("session")):  # It takes its original's title.
        await _mark_title(client, copy, archived=False)


async def reclaim(client: Client, session: str, *, move: bool = False) -> Transcript:
    """The session's own messages, moving it onto a fork of its own if that is the only way.

    Once 0.19 has forked a session, it answers for it with the fork's messages. Nothing may be
    running in the session. With `move`, it is moved in any case.
    """
    async with _alone_with(client, session):
        found = await transcript(client, session)
        if found.messages is not None and not (move and found.messages):
            return found
        moved = name(found.lineage[-1], "moved")
        await fork(client, found.lineage[-1], moved)
        after = await transcript(client, moved)
        return Transcript(found.lineage + after.lineage, after.messages)


async def peek(client: Client, session: str) -> list[Message]:
    """The session's own messages, even while a run is writing to it."""
    async with _alone_with(client, session):
        found = await transcript(client, session)
        if found.messages is not None:
            return found.messages
        return await _glance(client, session, found.lineage[-1])


async def _glance(client: Client, session: str, source: str) -> list[Message]:
    """Read the messages under one of a session's ids, through a fork that is deleted again."""
    glance = name(session, "glance")
    await delete(client, glance)
    await fork(client, source, glance)
    messages = (await transcript(client, glance)).messages
    await delete(client, glance)
    return messages or []


async def pages(client: Client, session: str) -> AsyncIterator[list[Message]]:
    """Give all that Hermes still shows of a session, compressed parts too, newest page first."""
    query = {"order": "latest", "limit": _PAGE, "include_compacted": "true"}
    path, offset = _path(session, "/messages"), 0
    while answer := await _call(client, "GET", path, params=query | {"offset": offset}):
        rows = answer.get("data")
        if not isinstance(rows, list):
            raise Away(f"{client.name} listed no messages for a session.")
        is_paged = "pagination" in answer
        if is_paged or answer.get("session_id") == session:
            yield [row for row in rows if isinstance(row, dict)]
        else:  # 0.19 has answered for a fork, or for what a compression left.
            async with _alone_with(client, session):
                own = await _glance(client, session, session)
            yield own
        if not is_paged or len(rows) != _PAGE:
            return
        offset += _PAGE


async def destroy(client: Client, session: str) -> None:
    """Delete it under every id that it has had since. A fork keeps its own messages."""
    async with _alone_with(client, session):
        # Newest first: once a session is gone, nothing leads to its continuation.
        for each in reversed((await transcript(client, session)).lineage):
            left_by_a_crash = (name(each, "glance"), name(each, "moved"))
            for doomed in (*left_by_a_crash, each):
                await delete(client, doomed)


async def delete(client: Client, session: str) -> None:
    try:
        await _call(client, "DELETE", _path(session))
    except Refused as refusal:
        if refusal.status != 409:
            raise
        raise Away(f"{client.name} is still working in a session that is to be deleted.") from None


async def set_archived(client: Client, session: str, archived: bool) -> None:
    try:
        await _call(client, "PATCH", _path(session), json={"archived": archived})
    except Refused as refusal:
        if refusal.status != 400:
            raise
        # 0.19 has no such flag. Ending the session cannot be undone, and lets Hermes prune it.
        await _mark_title(client, session, archived)


async def _mark_title(client: Client, session: str, archived: bool) -> None:
    if (found := await get(client, session)) is None:
        return
    title = found.title.removeprefix(_ARCHIVED)
    if archived:
        title = (_ARCHIVED + (title or session))[:_LONGEST_TITLE]
    elif title == session:
        title = ""
    if title != found.title:
        with suppress(Refused):  # Another session has that title.
            await client.call("PATCH", _path(session), json={"title": title})


async def subagents(client: Client, session: str, since: float) -> list[Session]:
    """Those that a session started, for a Hermes whose stream does not tell their cost."""
    query = {"include_children": "true", "limit": 200}
    rows = (await client.call("GET", "/api/sessions", params=query)).get("data")
    listed = [
        Session.model_validate(row)
        for row in (rows if isinstance(rows, list) else [])
        if isinstance(row, dict) and row.get("source") == "subagent" and "id" in row
    ]
    return [
        each for each in listed if each.parent_session_id == session and each.started_at > since
    ]
