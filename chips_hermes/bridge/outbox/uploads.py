"""The files of a post in the outbox: uploaded when it is due, never at the cost of its words."""

import logging
import os
from pathlib import Path
from typing import Any

from chips_hermes.base.clock import Clock
from chips_hermes.bridge.directory.history import History, Version
from chips_hermes.bridge.directory.records import Conversations
from chips_hermes.bridge.outbox.outbox import Event, Outbox
from chips_hermes.bridge.outbox.spool import Spool
from chips_hermes.bridge.runtime.link import ChipsLink
from chips_hermes.chips import files, text
from chips_hermes.chips.api import Away, Refused
from chips_hermes.turn import replies

log = logging.getLogger(__name__)

_SLOT_LASTS = 600  # Chips keeps one for 15 minutes.
_TRIES = 8  # While the socket is up, so that the fault is the upload's alone.


class Uploads:
    """Uploads a post's files, and rewrites the post around each that cannot go."""

    def __init__(
        self,
        clock: Clock,
        chips: ChipsLink,
        outbox: Outbox,
        spool: Spool,
        history: History,
        conversations: Conversations,
    ) -> None:
        self._clock, self._chips, self._outbox, self._spool = clock, chips, outbox, spool
        self._history, self._conversations = history, conversations

    async def upload(self, conversation: str, event: Event) -> Event:
        """Upload a post's files, and give the fields that name them. Raises Away."""
        versions = self._history.versions(conversation)
        for parcel in list(event["parcels"]):
            if not 0 <= self._clock.now() - parcel.get("uploaded", 0) < _SLOT_LASTS:
                _name_what_it_replaces(parcel, versions)
                await self._upload(conversation, event, parcel)
                self._outbox.rewrite(event)
        parcels = event["parcels"]
        fields = {
            "upload_ids": [parcel["id"] for parcel in parcels],
            "replaces": {each["id"]: each["replaces"] for each in parcels if each.get("replaces")},
        }
        return {name: value for name, value in fields.items() if value}

    def note_sent(self, conversation: str, event: Event) -> None:
        """Remember the versions of the files that Chips now has."""
        for parcel in event.get("parcels", ()):
            if "id" in parcel:
                version = Version(parcel["source"], parcel["name"], parcel["id"], parcel["sha256"])
                self._history.add_version(conversation, version)

    def drop_stale(self, conversation: str, event: Event, refusal: str) -> None:
        """Leave out a file that someone changed first. Chips's refusal starts with its name."""
        changed = [each for each in event["parcels"] if each.get("replaces")] or event["parcels"]
        named = [parcel for parcel in changed if refusal.startswith(parcel["name"] + " ")]
        for parcel in named or list(changed):
            self._remove(event, parcel, "someone changed it meanwhile. Ask me to redo my change.")
            self._conversations.add_note(
                conversation,
                f"Your change to {parcel['name']} was not sent, because someone changed the room's "
                "file first. Redo it on the new version, if it is still wanted.",
            )
            with self._conversations.changing(conversation) as record:
                record.wanted.append(parcel["name"])

    def drop_all(self, conversation: str, event: Event, why: str) -> bool:
        """Leave out every file of a post. Say whether it had any."""
        dropped = list(event.get("parcels", ()))
        for parcel in dropped:
            self._leave_out(conversation, event, parcel, why)
        return bool(dropped)

    def sweep(self) -> None:
        """Remove the copies that no waiting post names."""
        outbox = self._outbox
        waiting = (event for each in outbox.conversations() for event in outbox.waiting(each))
        self._spool.sweep(parcel for event in waiting for parcel in event.get("parcels", ()))

    async def _upload(self, conversation: str, event: Event, parcel: dict[str, Any]) -> None:
        try:
            copy = Path(parcel["copy_at"])
            parcel["id"] = await files.upload(self._chips.api, copy, parcel["name"])
            parcel["uploaded"] = self._clock.now()
        except Refused as refusal:
            self._leave_out(conversation, event, parcel, str(refusal))
        except Away as error:
            parcel["failures"] = parcel.get("failures", 0) + self._chips.live.is_set()
            if parcel["failures"] < _TRIES:
                self._outbox.rewrite(event)
                raise Away(error.cause, max(error.wait, parcel["failures"])) from None
            log.warning("A file could not be uploaded: %s", error)
            self._leave_out(conversation, event, parcel, f"{error} Ask me to send it again.")
        except OSError as error:
            self._leave_out(
                conversation, event, parcel, f"the bridge's copy cannot be read ({error.strerror})."
            )

    def _leave_out(self, conversation: str, event: Event, parcel: dict[str, Any], why: str) -> None:
        """Post without a file, and tell the model as the room is told."""
        notice = self._remove(event, parcel, why)
        if conversation in self._conversations:
            self._conversations.add_note(conversation, replies.note_on([notice]))

    def _remove(self, event: Event, parcel: dict[str, Any], why: str) -> str:
        """Put a notice in place of a file, and give that notice."""
        event["parcels"].remove(parcel)
        self._spool.discard([parcel])
        notice = text.clean(replies.refusal(parcel["name"], why))
        event["text"] = text.clip(f"{event['text']}\n\n{notice}".strip(), text.MESSAGE_LIMIT)
        return notice


def _name_what_it_replaces(parcel: dict[str, Any], versions: list[Version]) -> None:
    # The same file, wherever it was saved; else a file of the same name, saved elsewhere.
    by_path = (v for v in versions if os.path.realpath(v.path) == parcel["source"])
    by_name = (v for v in versions if v.name == parcel["name"])
    if was := next(by_path, None) or next(by_name, None):
        # Even unchanged: sent unchecked, it would undo what someone has posted since.
        parcel["name"], parcel["replaces"] = was.name, was.attachment
