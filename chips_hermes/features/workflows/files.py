"""Keeps the files that steps made, from their turns to the end of their run's record."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from chips_hermes.bridge.outbox.spool import Spool
from chips_hermes.chips.outgoing import Parcel
from chips_hermes.features.workflows.state import File, Run
from chips_hermes.store.table import Table
from chips_hermes.turn import replies
from chips_hermes.turn.replies import Reply


class KeptFiles:
    """A folder in which each file is named by its run and its hash."""

    def __init__(self, folder: Path, spool: Spool) -> None:
        self._folder, self._spool = folder, spool

    def keep(self, run: str, parcel: Parcel) -> File:
        """Take a copy out of the spool. Raises OSError."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        Path(parcel.copy_at).replace(self._folder / f"{run}-{parcel.sha256}")
        return File(name=parcel.name, source=parcel.source, sha256=parcel.sha256)

    def reply(self, run: str, words: str, files: Iterable[File], post: str) -> Reply:
        """Make a message with these files, which wait in the spool under names from `post`."""
        parcels, lost = [], []
        for number, file in enumerate(files):
            copy = self._spool.folder / f"{post}-{number}"
            try:
                copy.parent.mkdir(mode=0o700, exist_ok=True)
                copy.unlink(missing_ok=True)
                os.link(self._folder / f"{run}-{file.sha256}", copy)
            except OSError as error:
                lost.append(replies.refusal(file.name, f"its copy is lost ({error.strerror})."))
            else:
                fields = file.model_dump(include={"name", "source", "sha256"})
                parcels.append(Parcel(copy_at=str(copy), **fields))
        return Reply(replies.compose("\n\n".join([words, *lost])).parts, tuple(parcels))

    def sweep(self, runs: Table[Run]) -> None:
        """Remove the files of every run that is not among these."""
        for path in self._folder.glob("*"):
            if path.name.partition("-")[0] not in runs:
                with suppress(OSError):
                    path.unlink()
