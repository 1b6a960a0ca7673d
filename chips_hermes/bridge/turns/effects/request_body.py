"""Puts together the body of a request for a run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from chips_hermes.bridge.directory import folder_rules
from chips_hermes.bridge.directory.history import History
from chips_hermes.bridge.turns.effects.context import TurnContext
from chips_hermes.chips import ids
from chips_hermes.hermes import history, pictures, runs, sessions
from chips_hermes.turn import prompt
from chips_hermes.turn.inputs import Noticed

_DROPPED = (
    "This conversation has grown too long for the model, so I no longer have its oldest turns in "
    "mind. Send !new for a fresh start."
)


@dataclass(frozen=True)
class _Told:
    """The messages that a conversation's model has had as turns."""

    history: History
    conversation: str

    def __contains__(self, message: object) -> bool:
        return self.history.reached(ids.derive("run", self.conversation, message))


def notes_for(context: TurnContext) -> list[str]:
    """List the notes that this run tells. They are not for a caller's own session."""
    turn = context.turn
    return [] if turn.session or turn.run.false_starts else context.conversation.notes


def session_key(context: TurnContext) -> str | None:
    """Name the conversation to a memory provider, in plain ASCII and the same after !new.

    Hermes refuses the name from a client that has no key.
    """
    connection = context.agent.connection
    takes_it = runs.takes_session_key(connection.health.features) and connection.profile.key
    return sessions.name(context.conversation_id, "memory") if takes_it else None


def author(context: TurnContext, abilities: runs.Abilities) -> dict[str, Any]:
    """Give the field that tells a memory provider who spoke. A later run may have several."""
    message = context.request.message
    if message is None or context.turn.run.index or not abilities.takes_author:
        return {}
    sender = message.sender
    named = {"id": sender.participant_id, "name": sender.display_name}
    return {"author": named | {"is_bot": sender.kind != "person"}}


def settings(context: TurnContext, instructions: Sequence[str]) -> dict[str, Any]:
    """Give the fields that say in which session the run is, under what rules, on which model."""
    agent = context.agent
    folder = str(agent.folder) if agent.connection.sees_folders else None
    project = folder_rules.instructions(agent.connection, agent.folder)
    rules = context.conversation.rules
    body = {
        "session_id": context.session,
        "instructions": prompt.instructions(folder, project, *instructions, rules),
    }
    return body | ({"model": agent.model} if agent.model else {})


def run_input(
    context: TurnContext,
    past: History,
    files: Sequence[prompt.File],
    more: Sequence[str],
    rest: dict[str, Any],
    now: float,
) -> pictures.Input:
    """Say what the run is to do, with the pictures that fit beside the `rest` of the request."""
    turn, conversation = context.turn, context.conversation
    before = [prompt.heading(turn.mark, now), *filter(None, notes_for(context))]
    if turn.run.index:
        return "\n\n".join(before + turn.run.words)
    request = context.request  # It may have been edited while it waited.
    still_there = {message.message_id for message in request.messages}
    files = [file for file in files if file.message in still_there]

    def words(files: Sequence[prompt.File]) -> str:
        catch_up, told = (
            None if turn.session else conversation.catch_up,
            _Told(past, conversation.id),
        )
        briefing = prompt.briefing(
            request, catch_up=catch_up, told=told, files=files, now=now, more=more
        )
        return "\n\n".join(before + briefing + turn.run.words)

    if any(file.picture for file in files):
        files = _fitting(files, pictures.room_in(rest | {"input": words(files)}))
    return pictures.as_input(words(files), [file.picture for file in files if file.picture])


def _fitting(files: Sequence[prompt.File], room: int) -> list[prompt.File]:
    """Leave out each picture for which the request has no more room."""
    fitted = []
    for file in files:
        size = pictures.size_of(file.picture) if file.picture else 0
        fitted.append(file if size <= room else replace(file, picture=None))
        room -= size if size <= room else 0
    return fitted


async def recall(context: TurnContext, abilities: runs.Abilities) -> dict[str, Any]:
    """Bring the session up to date, and give its history if Hermes needs that sent."""
    connection, conversation = context.agent.connection, context.conversation
    client, budget = connection.client, history.budget(connection.window)
    if own := context.turn.session:
        messages = [] if abilities.remembers else await sessions.peek(client, own)
        return _as_field(history.fold(messages, budget))
    if conversation.billed is None and not conversation.session.startswith(sessions.PREFIX):
        # The Node bridge's session, whose cost so far has been reported.
        so_far = await totals(context)
        with context.conversations.changing(conversation.id) as conversation:
            conversation.billed = so_far
    if abilities.remembers and not conversation.forked:
        return {}
    # A fork ends its original, and 0.22 compresses no ended session that would need a new id.
    move = abilities.remembers and connection.setting("compression", "in_place") is False
    found = await sessions.reclaim(client, conversation.session, move=move)
    past = history.fold([] if abilities.remembers else found.messages or [], budget)
    with context.conversations.changing(conversation.id) as conversation:
        conversation.move_to(found.lineage)
        if past.dropped and not conversation.dropped:
            context.feed(Noticed("history", _DROPPED))
        conversation.forked, conversation.dropped = False, past.dropped
    return _as_field(past)


async def totals(context: TurnContext) -> dict[str, Any]:
    """Read what the session has cost so far."""
    found = await sessions.get(context.agent.connection.client, context.session)
    return found.model_dump(exclude={"title"}) if found else {}


def _as_field(past: history.History) -> dict[str, Any]:
    return {"conversation_history": past.entries} if past.entries else {}
