"""The stored formats. Format N is what the first N migrations leave; never edit a released one.

A migration is a module with `migrate(connection)`, run inside one transaction. It spells out the
names that it needs and imports none, so that it stays true when the code moves on.
"""

FORMAT = 2
# A state without one of these is damaged. A feature's table is made when it is first opened.
REQUIRED_TABLES = frozenset(
    {"inbox", "outbox", "queue", "tasks", "turns", "replies", "files"}
    | {"harness", "stream", "agents", "conversations", "active_turns"}
)
# A column with one of these names holds JSON, in every format.
JSON_COLUMNS = frozenset({"body", "sent", "outcome", "value", "turn"})
