"""The files of a post in the outbox: uploaded when it is due, never at the cost of its words."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chips_hermes.chips import files, text
from chips_hermes.chips.api import Away, Refused
from chips_hermes.store.past import Version
from chips_hermes.store.state import Store

if TYPE_CHECKING:
    from chips_hermes.bridge.hub import Hub

log = logging.getLogger(__name__)

Event = dict[str, Any]

_SLOT_LASTS = 600  # Chips keeps one for 15 minutes.
_TRIES = 8  # While the socket is up, so that the fault is the upload's alone.


async def upload(hub: Hub, room: str, event: Event) -> Event:
    """The fields that name the post's files. Raises Away."""
    if not event.get("parcels"):
        return {}
    versions = hub.store.past.versions(room)
    for parcel in list(event["parcels"]):
        if 0 <= time.time() - parcel.get("uploaded", 0) < _SLOT_LASTS:
            continue
        # The same file, wherever it was saved; else a file of the same name, saved elsewhere.
        by_path = (v for v in versions if os.path.realpath(v.path) == parcel["source"])
        was = next(by_path, None) or next((v for v in versions if v.name == parcel["name"]), None)
        if was:
            # Even unchanged: sent unchecked, it would undo what someone has posted since.
            parcel["name"], parcel["replaces"] = was.name, was.attachment
        try:
            parcel["id"] = await files.upload(hub.api, Path(parcel["copy_at"]), parcel["name"])
            parcel["uploaded"] = time.time()
        except Refused as refusal:
            _leave_out(event, parcel, str(refusal))
        except Away as error:
            parcel["failures"] = parcel.get("failures", 0) + hub.socket.live.is_set()
            if parcel["failures"] < _TRIES:
                hub.store.outbox.rewrite(event["idempotency_key"], event)
                raise Away(error.cause, max(error.wait, parcel["failures"])) from None
            log.warning("A file could not be uploaded: %s", error)
            _leave_out(event, parcel, f"{error} Ask me to send it again.")
        except OSError as error:
            _leave_out(event, parcel, f"the bridge's copy cannot be read ({error.strerror}).")
        hub.store.outbox.rewrite(event["idempotency_key"], event)
    fields = {
        "upload_ids": [each["id"] for each in event["parcels"]],
        "replaces": {
            each["id"]: each["replaces"] for each in event["parcels"] if each.get("replaces")
        },
    }
    return {name: value for name, value in fields.items() if value}


def sent(store: Store, room: str, event: Event) -> None:
    for each in event.get("parcels", ()):
        if "id" in each:
            version = Version(each["source"], each["name"], each["id"], each["sha256"])
            store.past.add_version(room, version)
    store.once_committed(lambda: discard(event))


def drop_stale(hub: Hub, room: str, event: Event, refusal: str) -> None:
    """Someone changed a file first. Chips's refusal starts with its name."""
    changed = [each for each in event["parcels"] if each.get("replaces")] or event["parcels"]
    named = [each for each in changed if refusal.startswith(each["name"] + " ")]
    for parcel in named or list(changed):
        _leave_out(event, parcel, "someone changed it meanwhile. Ask me to redo my change.")
        hub.turns.note(
            room,
            f"Your change to {parcel['name']} was not sent, because someone changed the room's "
            "file first. Redo it on the new version, if it is still wanted.",
        )
        with hub.store.rooms.changing(room) as record:
            record.wanted.append(parcel["name"])


def drop_all(event: Event, why: str) -> bool:
    dropped = list(event.get("parcels", ()))
    for parcel in dropped:
        _leave_out(event, parcel, why)
    return bool(dropped)


def discard(event: Event) -> None:
    for parcel in event.get("parcels", ()):
        _remove(Path(parcel["copy_at"]))


def discard_room(hub: Hub, room: str) -> None:
    """The copies of a room that is gone. Each one's name starts with its turn's id."""
    for path in hub.courier.spool.glob("*"):
        if hub.store.past.room_of(path.name.partition("-")[0]) == room:
            _remove(path)


def sweep(spool: Path, waiting: Iterable[Event], turn: str = "") -> None:
    """Remove the copies that a crash or a Stop left with no post."""
    needed = {each["copy_at"] for event in waiting for each in event.get("parcels", ())}
    for path in spool.glob(f"{turn}*"):
        if str(path) not in needed:
            _remove(path)


def _leave_out(event: Event, parcel: dict[str, Any], why: str) -> None:
    event["parcels"].remove(parcel)
    _remove(Path(parcel["copy_at"]))
    words = f"{event['text']}\n\n{text.file_name(parcel['name'])} was not sent: {why}".strip()
    event["text"] = text.clip(text.clean(words), text.MESSAGE_LIMIT)


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
