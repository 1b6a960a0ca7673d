"""Says something in a promise's room, as its agent and to whoever asked."""

from collections.abc import Mapping
from datetime import UTC, tzinfo
from zoneinfo import ZoneInfo

from chips_hermes.bridge.hub import Hub
from chips_hermes.bridge.later.ledger import Ledger, Promise
from chips_hermes.bridge.work import gathering
from chips_hermes.chips import ids
from chips_hermes.chips.events import Member
from chips_hermes.chips.outgoing import Outgoing
from chips_hermes.turn import later, media
from chips_hermes.turn.state import Phase

_NOTES_KEPT = 10


def can_hear(hub: Hub, promise: Promise) -> bool:
    room = hub.store.rooms.get(promise.room)
    return room is not None and room.present


def listener(hub: Hub, promise: Promise) -> later.Listener:
    room = hub.store.rooms.get(promise.room)
    for member in map(Member.model_validate, room.people.get("members", []) if room else []):
        if member.participant_id == promise.asker:
            handle = f"@{member.handle.removeprefix('@')}" if member.handle else ""
            return later.Listener(handle, _zone(member.time_zone))
    return later.Listener()


def _zone(name: str | None) -> tzinfo:
    try:
        return ZoneInfo(name) if name else UTC
    except (KeyError, ValueError, OSError):
        return UTC


async def say(hub: Hub, promise: Promise, said: Mapping[str, str], *, kept: bool = False) -> None:
    """Store the posts, named by their causes, and the promise as it is now: both or neither."""
    posts: list[Outgoing] = []
    for cause, words in said.items():
        key = ids.derive("later", promise.key, cause)
        mentions = media.find(words)
        if mentions and (room := hub.store.rooms.get(promise.room)):
            seat = hub.roster.seat(hub.roster.agent_of(room))
            posts += later.posts(key, words, await gathering.gather_for(hub, seat, mentions, key))
        else:
            posts += later.posts(key, words, ())
    with hub.store.transaction():
        if can_hear(hub, promise) and Ledger(hub).save(promise, kept=kept) and said:
            hub.courier.send(promise.room, *posts)
            for words in said.values():
                _make_room_for_a_note(hub, promise.room)
                hub.turns.note(promise.room, later.note(words))


def _make_room_for_a_note(hub: Hub, room_id: str) -> None:
    """The oldest goes, so that a frequent job neither hides its newest nor crowds out the rest."""
    turn = hub.turns.current(room_id)
    if turn and turn.phase is Phase.ASKING:  # It has counted the notes that it is telling.
        return
    with hub.store.rooms.changing(room_id) as room:
        for note in [each for each in room.notes if each.startswith(later.NOTE)][: 1 - _NOTES_KEPT]:
            room.notes.remove(note)
