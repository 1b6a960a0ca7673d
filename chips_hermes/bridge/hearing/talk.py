"""What people and agents say: messages, steers, Stop, answers to cards, and feedback."""

import re
import time
from collections.abc import Callable
from typing import Any

from chips_hermes.bridge import turns
from chips_hermes.bridge.hearing import trust
from chips_hermes.bridge.hub import Hub
from chips_hermes.chips import events, ids, text
from chips_hermes.chips.events import Message
from chips_hermes.chips.outgoing import ApprovalExecuted
from chips_hermes.store.records import Room
from chips_hermes.turn import asks, happenings, holds, prompt
from chips_hermes.turn.state import Request

_TITLE = 60
_HELD = (
    "Your last message to another agent was held, so that agent was not given it. The agents here "
    "are paused until a person acts. Do not send it again."
)


def on_message(hub: Hub, message: Message) -> None:
    author = message.sender.participant_id or message.actor.id
    if not message.message_id:
        message = message.model_copy(update={"message_id": ids.message_id(message.id)})
    if message.type == "message.post" or (message.sender.kind != "person" and author):
        _remember_reply(hub, author, message)
    sender = trust.identify(hub, message.sender)
    if message.type == "message.new" and message.space_id:
        for taker in (hub.roster.harness,) if message.takers is None else message.takers:
            room = hub.roster.room(taker, message.space_id)
            if trust.admit(hub, room, sender):
                _take(hub, room, message.model_copy(update={"takers": (taker,), "sender": sender}))
    if not message.held and trust.allows(hub, sender):
        for working in message.working_turns:
            if room_id := hub.store.past.room_of(working.run_id):
                words = happenings.Steered(
                    message.message_id, prompt.overheard(message), "overhear"
                )
                hub.turns.feed(room_id, words, working.run_id)


def _remember_reply(hub: Hub, author: str, message: Message) -> None:
    room = hub.roster.find(author, message.space_id) if hub.roster.is_ours(author) else None
    if room:
        hub.store.past.add_reply(message.message_id, room.id, message.text, time.time())
        if message.held:
            hub.turns.note(room.id, _HELD)


def _take(hub: Hub, room: Room, message: Message) -> None:
    (taker,) = message.takers or ("",)
    rules = message.room.rules.get(taker, room.rules)
    if room.untitled:
        hub.chores.claim(room, _title(prompt.goal(message)))
        hub.changed(room.id)
    room.rules, room.untitled = rules, False
    room.people["members"] = [each.model_dump() for each in message.room.members]
    if message.sender.kind == "person":
        room.people["asker"] = message.sender.participant_id
    hub.store.rooms.save(room)
    request = Request(
        # A message that is handed to an agent again is a turn of its own.
        turn=ids.derive("run", room.id, message.id if message.handed else message.message_id),
        at=hub.time_of(message, time.time()),
        goal=text.clip(prompt.goal(message), 4000),
        kind="fresh" if _asks_for_a_fresh_start(message) else "message",
        message=message,
    )
    hub.turns.add(room, request)


def _title(words: str) -> str:
    line = text.one_line(text.clean(words))
    if text.units(line) <= _TITLE:
        return line
    start = text.head(line, _TITLE)
    return (start.rpartition(" ")[0] if " " in start[_TITLE // 2 :] else start) + "…"


def _asks_for_a_fresh_start(message: Message) -> bool:
    words = message.text
    if "/new" not in words or message.attachments or message.sender.kind != "person":
        return False
    for member in sorted(message.room.members, key=lambda each: -len(each.name)):
        words = words.replace(f"@{member.name}", "")
    return re.sub(r"(?<!\S)@\S+", "", words).strip() == "/new"


def _room_of_run(hub: Hub, event: events.Event) -> Room | None:
    room = hub.store.rooms.get(hub.store.past.room_of(event.run_id) or "")
    return room if room and room.present else None


def on_amended(hub: Hub, event: events.Amended) -> None:
    words = event.text if event.type == "message.edited" else None
    for room in hub.store.rooms.in_space(event.space_id):
        hub.turns.amend(room.id, event.message_id, words)


def on_steer(hub: Hub, steer: events.Steer) -> None:
    sender, room = trust.identify(hub, steer.sender), _room_of_run(hub, steer)
    if room is None or not trust.admit(hub, room, sender):
        return
    turn, words, now = ids.derive("run", steer.id), prompt.spoken(sender, steer.text), time.time()
    current = hub.turns.current(room.id)
    if steer.mode not in ("steer", "interrupt") or current is None or current.stopped:
        at = hub.time_of(steer, now)
        hub.turns.add(room, Request(turn=turn, at=at, goal=steer.text or "Carry on", words=words))
    elif hub.store.past.add_turn(turn, room.id, now):
        interrupts = steer.mode == "interrupt" and current.id == steer.run_id
        hub.turns.feed(
            room.id, happenings.Steered(turn, words, "interrupt" if interrupts else "steer")
        )


def on_cancel(hub: Hub, cancel: events.Cancel) -> None:
    if room := _room_of_run(hub, cancel):
        hub.courier.withdraw(room.id, cancel.run_id)
        hub.turns.feed(room.id, happenings.Stopped(), cancel.run_id)


def on_decision(hub: Hub, event: events.Decision) -> None:
    room = _room_of_run(hub, event)
    if room is None or hub.roster.is_ours(event.actor.id):
        return
    always = (event.scope, event.keeps) == ("always", "harness")
    decided = happenings.Decided(event.approval_id, event.decision, always)
    if not hub.turns.feed(room.id, decided, event.run_id) and event.decision != "denied":
        late = ApprovalExecuted(
            idempotency_key=f"{event.run_id}:{event.approval_id}:executed",
            run_id=event.run_id,
            approval_id=event.approval_id,
            outcome="skipped",
            detail=asks.TOO_LATE,
        )
        hub.courier.send(room.id, late)


def on_answer(hub: Hub, event: events.QuestionAnswered) -> None:
    room, now = _room_of_run(hub, event), time.time()
    if room is None:
        return
    said = event.answers[0] if event.answers and not event.timed_out else events.Choice()
    sender = trust.identify(hub, events.Sender(participant_id=event.answered_by, role=""))
    if (said.values or said.free_text) and not trust.admit(hub, room, sender, sure=True):
        said = events.Choice()
    turn = hub.turns.current(room.id)
    if turn and holds.awaits(turn, event.ask_id, now):
        hub.turns.feed(room.id, happenings.Replied(event.ask_id, said.values, said.free_text))
    elif answer := "\n".join(filter(None, [*said.values, said.free_text])):
        words = f"Your earlier question was answered only now.\n\n{prompt.spoken(sender, answer)}"
        late = Request(turn=ids.derive("run", event.ask_id), at=now, goal=answer, words=words)
        hub.turns.add(room, late)


def on_feedback(hub: Hub, feedback: events.Feedback) -> None:
    note = feedback.text if feedback.kind == "correction" else ""
    if feedback.kind != "correction" and not feedback.reaction.startswith("👎"):
        return
    room_id, reply = hub.store.past.reply(feedback.message_id) or (None, None)
    present = [room for room in hub.store.rooms.in_space(feedback.space_id) if room.present]
    # The author of a reply that is no longer kept is known only where there is one agent.
    authors = [room for room in present if room.id == room_id or not (room_id or present[1:])]
    sender = trust.identify(hub, feedback.sender)
    if authors and trust.admit(hub, authors[0], sender):
        request = Request(
            turn=ids.derive("run", feedback.message_id, feedback.id if note else "down"),
            at=hub.time_of(feedback, time.time()),
            goal=f"Answer again: {note}" if note else "Answer again",
            words=prompt.correction(sender, reply, note),
        )
        hub.turns.add(authors[0], request, turns.LAST)


ROUTES: dict[type[events.Event], Callable[[Hub, Any], None]] = {
    Message: on_message,
    events.Amended: on_amended,
    events.Steer: on_steer,
    events.Cancel: on_cancel,
    events.Decision: on_decision,
    events.QuestionAnswered: on_answer,
    events.Feedback: on_feedback,
}
