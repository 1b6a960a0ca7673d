"""The file that holds the Chips key. A login service often finds the keyring locked."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from chips_hermes.base import redact
from chips_hermes.base.display import shown
from chips_hermes.base.paths import write_private
from chips_hermes.chips.credentials import Credentials
from chips_hermes.errors import StateError


@dataclass(frozen=True)
class Kept:
    credentials: Credentials
    asked_at: str | None = None  # Chips may answer a join with another of its addresses.
    link_digest: str | None = None  # Tells the same link from a new one.

    def is_for(self, url: str) -> bool:
        return url in (self.credentials.url, self.asked_at)


def load(path: Path) -> Kept | None:
    try:
        fields = json.loads(path.read_bytes())
        granted = fields.get("capabilities")
        credentials = Credentials(
            url=fields["url"],
            token=fields["token"],
            harness_id=fields.get("harness_id"),
            space_id=fields.get("space_id"),
            capabilities=None if granted is None else tuple(granted),
            joined_here=bool(fields.get("joined_here")),
        )
        if not (credentials.url.startswith("http") and credentials.token.isascii()):
            raise ValueError
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise StateError(
            f"The Chips key in {shown(path)} cannot be read: {error.strerror}.",
            "Check the file's owner and permissions.",
        ) from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise StateError(
            f"The Chips key in {shown(path)} is damaged.",
            "Get a new link in Chips, then run: chips-hermes keep LINK (or start LINK).",
        ) from None
    redact.remember(credentials.token)
    return Kept(credentials, fields.get("asked_at"), fields.get("link_digest"))


def save(path: Path, kept: Kept) -> None:
    fields = asdict(kept.credentials) | {"asked_at": kept.asked_at, "link_digest": kept.link_digest}
    write_private(path, json.dumps(fields, indent=2) + "\n")
