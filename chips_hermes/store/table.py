"""A table of records of one type, by key. Whoever declares one owns it."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import ValidationError

from chips_hermes.base.record import Record
from chips_hermes.errors import BridgeError
from chips_hermes.store.database import Database

log = logging.getLogger(__name__)
R = TypeVar("R", bound=Record)

ONLY = ""  # The key in a table that has a single record.


class BadRecord(BridgeError):
    """One stored record cannot be read. The rest of the state is sound."""


@dataclass(frozen=True)
class Schema(Generic[R]):
    """A table's name and the type of its records.

    A record with a field `conversation` is deleted with that conversation.
    """

    name: str
    record: type[R]
    indexed: tuple[str, ...] = ()  # Fields by which `Table.where` is quick.
    outlives_link: bool = False  # A new link leaves its records for their feature to wind up.

    def read(self, key: object, body: str) -> R:
        """Parse a stored record. Raises BadRecord, which names it and quotes none of it."""
        try:
            return self.record.model_validate_json(body)
        except ValidationError as error:
            field = ".".join(map(str, error.errors()[0]["loc"][:2])) or "whole"
            raise BadRecord(
                f"The bridge's record {self.name}/{key} cannot be read, in its {field[:80]}.",
                "If a newer chips-hermes wrote it, upgrade. Otherwise report the fault.",
            ) from None


class Table(Generic[R]):
    """Reads and writes one schema's records. Its table is made if it is not there."""

    def __init__(self, db: Database, schema: Schema[R]) -> None:
        self._db, self._schema, self._name = db, schema, schema.name
        self._reported: set[str] = set()
        db.rows(
            f"CREATE TABLE IF NOT EXISTS {self._name} "
            "(key TEXT PRIMARY KEY, conversation TEXT, body TEXT NOT NULL)"
        )
        for field in schema.indexed:
            index = f"{self._name}_by_{field}"
            db.rows(f"CREATE INDEX IF NOT EXISTS {index} ON {self._name} ({_column(field)})")

    def get(self, key: str) -> R | None:
        """Read one record. Raises BadRecord."""
        body = self._body(key)
        return None if body is None else self._schema.read(key, body)

    def __getitem__(self, key: str) -> R:
        if (found := self.get(key)) is None:
            raise KeyError(key)
        return found

    def __contains__(self, key: str) -> bool:
        return self._body(key) is not None

    def unchecked(self, key: str) -> dict[str, Any]:
        """Give a record's fields as they are stored, even if it cannot be read."""
        fields = json.loads(self._body(key) or "{}")
        return fields if isinstance(fields, dict) else {}

    def where(self, field: str, value: str, unset: str | None = None) -> list[R]:
        """Read the records in which a field has this value, oldest first. Raises BadRecord."""
        # The + keeps SQLite from choosing that field's index, which would list nearly all.
        matches = f"{_column(field)} = ?" + (f" AND +{_column(unset)} IS NULL" if unset else "")
        query = f"SELECT key, body FROM {self._name} WHERE {matches} ORDER BY rowid"
        return [self._schema.read(*row) for row in self._db.rows(query, value)]

    def all(self) -> dict[str, R]:
        """Read every record by its key, oldest first. One that cannot be read is left out."""
        found = {}
        for key, body in self._db.rows(f"SELECT key, body FROM {self._name} ORDER BY rowid"):
            try:
                found[key] = self._schema.read(key, body)
            except BadRecord as error:
                if key not in self._reported:
                    self._reported.add(key)
                    log.warning("%s", error)
        return found

    def keys(self) -> list[str]:
        return [key for (key,) in self._db.rows(f"SELECT key FROM {self._name} ORDER BY rowid")]

    def values_of(self, field: str) -> list[Any]:
        """Give one field of every record that has it, without reading the rest."""
        column = _column(field)
        query = f"SELECT {column} FROM {self._name} WHERE {column} NOT NULL"
        return [value for (value,) in self._db.rows(query)]

    def put(self, key: str, record: R) -> None:
        self._db.rows(
            f"INSERT INTO {self._name} VALUES (?, ?, ?) ON CONFLICT (key) "
            "DO UPDATE SET conversation = excluded.conversation, body = excluded.body",
            key,
            vars(record).get("conversation"),
            record.model_dump_json(exclude_defaults=True),
        )

    def remove(self, key: str) -> None:
        self._db.rows(f"DELETE FROM {self._name} WHERE key = ?", key)

    @contextmanager
    def changing(self, key: str, otherwise: R | None = None) -> Iterator[R]:
        """Give a record as it is now, and save it afterwards. Never await inside."""
        with self._db.transaction():
            record = self[key] if otherwise is None else self.get(key) or otherwise
            yield record
            self.put(key, record)

    def _body(self, key: str) -> str | None:
        body: str | None = self._db.value(f"SELECT body FROM {self._name} WHERE key = ?", key)
        return body


def _column(field: str) -> str:
    return f"json_extract(body, '$.{field}')"
