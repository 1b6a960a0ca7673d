"""Reads a state's agents and turns for `status`. Imports only the standard library, for speed."""

from dataclasses import dataclass

from chips_hermes.base import redact
from chips_hermes.base.status import AgentStatus, Kind
from chips_hermes.store.summary import Rows

_AGENTS = """
    SELECT json_extract(body, '$.id'), json_extract(body, '$.name'),
        json_extract(body, '$.profile'), json_extract(body, '$.origin'),
        coalesce(json_extract(body, '$.is_copy'), json_extract(body, '$.copy'))
    FROM agents WHERE json_valid(body) AND json_extract(body, '$.id') NOT NULL
        AND json_extract(body, '$.deleted') IS NULL
    ORDER BY rowid
"""
_TURNS = """
    SELECT json_extract(turn.body, '$.id'), turn.key, json_extract(conversation.body, '$.agent'),
        json_extract(conversation.body, '$.space'), json_extract(queue.body, '$.goal'),
        json_extract(turn.body, '$.phase'),
        (SELECT json_extract(agent.body, '$.name') FROM agents AS agent
            WHERE json_valid(agent.body)
                AND json_extract(agent.body, '$.id') = json_extract(conversation.body, '$.agent'))
    FROM active_turns AS turn
        JOIN conversations AS conversation ON conversation.key = turn.key
        JOIN queue ON queue.id = json_extract(turn.body, '$.entry')
    WHERE json_valid(turn.body) AND json_valid(conversation.body) AND json_valid(queue.body)
    ORDER BY queue.id
"""
# An upgrade names the turns of the release before it, whose state it has not yet migrated.
_FORMAT_1_AS_2 = """
    WITH active_turns AS (SELECT id AS key, turn AS body FROM rooms WHERE turn NOT NULL),
        conversations AS (
            SELECT id AS key, json_object('agent', agent, 'space', space) AS body FROM rooms
        )
"""
_PHASES_IN_HERMES = ("asking", "running")
_GOAL = 200


@dataclass(frozen=True)
class GoingTurn:
    id: str
    conversation: str
    agent_id: str
    room_id: str
    goal: str
    in_hermes: bool  # Hermes has a run for it, which a restart of the gateway would end.
    agent_name: str


def agents(rows: Rows, state: str) -> list[AgentStatus]:
    """List the agents that Chips had when a bridge last ran, each in this state."""
    return [
        AgentStatus(
            str(name or ""),
            str(profile or ""),
            "",
            state,
            id=str(agent),
            name_in_chips=str(name or ""),
            kind=Kind.of(is_fork=bool(is_copy), in_config=bool(origin)),
            config_key=str(origin or ""),
        )
        for agent, name, profile, origin, is_copy in _read(rows, _AGENTS)
    ]


def turns(rows: Rows) -> list[GoingTurn]:
    return [
        GoingTurn(
            str(turn),
            conversation,
            str(agent),
            str(room),
            redact.strike(str(goal or ""))[:_GOAL],
            phase in _PHASES_IN_HERMES,
            str(name or ""),
        )
        for turn, conversation, agent, room, goal, phase, name in _read(rows, _TURNS)
    ]


def _read(rows: Rows, query: str) -> list[tuple[str, ...]]:
    match rows("PRAGMA user_version")[0][0]:
        case 0:
            return []
        case 1:
            return rows(_FORMAT_1_AS_2 + query)
    return rows(query)
