"""What `doctor` finds in a state: records that cannot be read, and work that failed."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from chips_hermes.store.summary import Rows, count
from chips_hermes.store.table import BadRecord, Schema

_SHOWN = 20
_RETRY = "Work that can be repeated is tried again at the bridge's next start."


class Problem(NamedTuple):
    level: str  # "warn" or "fail", as in `doctor`.
    says: str
    fix: str


def in_state(rows: Rows, schemas: Iterable[Schema[Any]]) -> list[Problem]:
    """Read every record of these tables. An older format is checked once it is migrated."""
    problems = [Problem("warn", failure, _RETRY) for failure in count(rows).failures]
    tables = {name for (name,) in rows("SELECT name FROM sqlite_master")}
    for schema in schemas:
        if "tasks" in tables and schema.name in tables:
            problems += list(_bad_records(rows, schema))[:_SHOWN]
    return problems


def _bad_records(rows: Rows, schema: Schema[Any]) -> Iterator[Problem]:
    for key, body in rows(f"SELECT {_key(schema)}, body FROM {schema.name}"):
        try:
            schema.read(key, body)
        except BadRecord as error:
            yield Problem("fail", error.cause, error.fix)


def _key(schema: Schema[Any]) -> str:
    return "id" if schema.name == "queue" else "key"
