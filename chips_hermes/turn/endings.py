"""What the room is given when a run ends: the reply and its files, or a sentence to act on."""

from chips_hermes.chips import text
from chips_hermes.chips.outgoing import Post
from chips_hermes.hermes import markers
from chips_hermes.hermes.events import Ended
from chips_hermes.turn import effects, replies, unrun
from chips_hermes.turn.replies import Reply
from chips_hermes.turn.request import CHAT
from chips_hermes.turn.state import Turn
from chips_hermes.turn.transition import Transition

_AGAIN = "send the message again."
_CHECK = f"Some of the work may have been done. Check, then {_AGAIN}"
_UNRUN = (
    f"{unrun.REASON}, and its answer is not shown. Send the message again. If that keeps "
    "happening, choose another model with: hermes model"
)


def failure(ended: Ended) -> str:
    """Empty if the run has an answer."""
    said = text.in_brief(ended.error, 1500).rstrip(".")
    detail = f" ({said})" if said else ""
    match ended.status:
        case "completed" if ended.output.strip():
            return ""
        case "completed":
            return (
                f"The model gave an empty answer{detail}. "
                "Send the message again, or choose another model with: hermes model"
            )
        case "failed" if ended.is_partial:
            return "Hermes reached one of its limits before it had finished. Ask it to go on."
        case "failed":
            return (
                f"Hermes could not finish this turn{detail}. "
                f"Check its model and that model's key with `hermes doctor`, then {_AGAIN}"
            )
        case "cancelled":
            return f"This turn was stopped in Hermes. {_CHECK}"
        case "interrupted" | "lost":
            return f"Hermes went down during this turn{detail}. {_CHECK}"
        case "unknown":
            return (
                f"Contact with Hermes was lost{detail}. This turn may have started, so it was not "
                f"sent a second time. Check what was done, then {_AGAIN}"
            )


def said(turn: Turn, *, with_last_words: bool = True) -> str:
    """Give all that the turn's ended run said for the room: NO_REPLY if it chose silence."""
    ended = turn.run.ended
    if ended is None:
        return ""
    is_answer = with_last_words and (ended.status == "completed" or ended.is_partial)
    last_words = ended.output if is_answer and ended.output.strip() else ""
    if turn.is_heartbeat and last_words and markers.is_silent_unasked(last_words):
        return text.NO_REPLY
    words = "\n\n".join(filter(None, [*ended.earlier, markers.without_markers(last_words)]))
    return words or (text.NO_REPLY if last_words else "")


def post_reply(transition: Transition, reply: Reply, change: str | None = None) -> None:
    """Post a run's reply, and tell the model of whatever the room did not get."""
    messages = [] if transition.turn.quiet else reply.messages()
    for number, (words, files) in enumerate(messages):
        tag, beat = f"reply:{transition.run.index}:{number}", transition.turn.is_heartbeat or None
        shown = change if number == len(messages) - 1 else None
        transition.send(Post, tag, text=words, parcels=files, heartbeat=beat, change=shown)
    if reply.refusals:
        transition.do(effects.Note(replies.note_on(reply.refusals)))
    if reply.held_a_call:
        transition.run.failure = _UNRUN
        transition.do(effects.Note(unrun.NOTE))
    summary = _summary(reply, transition.turn)
    if summary != text.NO_REPLY or not transition.turn.summary:
        transition.turn.summary = summary


def _summary(reply: Reply, turn: Turn) -> str:
    """Sum a reply up. Chips draws a summary that equals the reply only once."""
    if not reply.parts:
        names = ", ".join(parcel.name for parcel in reply.parcels)
        return text.clip(f"Sent {names}", 500) if names else ""
    if len(reply.parts) > 1 or text.units(reply.parts[0]) > text.SUMMARY_LIMIT:
        # A lane's summary is all that its lead gets.
        cut = text.clip(reply.parts[0], text.SUMMARY_LIMIT)
        return "Answered in full above." if turn.origin == CHAT else cut
    return reply.parts[0]
