"""What the room is given when a run ends: the reply and its files, or a sentence to act on."""

from collections.abc import Sequence
from itertools import zip_longest

from chips_hermes.chips import text
from chips_hermes.chips.outgoing import FILES_IN_A_POST, Parcel, Post
from chips_hermes.hermes.events import Ended
from chips_hermes.turn import fences, media
from chips_hermes.turn.transition import Transition

_AGAIN = "send the message again."
_CHECK = f"Some of the work may have been done. Check, then {_AGAIN}"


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


def post_reply(transition: Transition, reply: str, found: Sequence[Parcel | str | None]) -> None:
    mentions = zip(media.find(reply), found, strict=False)
    words = media.without(reply, [mention for mention, result in mentions if result is not None])
    parcels = list({each.source: each for each in found if isinstance(each, Parcel)}.values())
    refusals = list(dict.fromkeys(each for each in found if isinstance(each, str)))
    if text.is_pass(words):
        words = "" if parcels or refusals else text.NO_REPLY
    words = text.clean("\n\n".join(filter(None, [words.strip("\n"), *refusals])))
    parts = fences.split(words, text.MESSAGE_LIMIT) or [""]
    batches = [parcels[at : at + FILES_IN_A_POST] for at in range(0, len(parcels), FILES_IN_A_POST)]
    # Files follow the last of the words.
    files: list[list[Parcel] | None] = [*[None] * (len(parts) - 1), *batches]
    for number, (part, batch) in enumerate(zip_longest(parts, files)):
        tag, beat = f"reply:{transition.run.index}:{number}", transition.turn.is_heartbeat or None
        transition.send(Post, tag, text=part or "", parcels=batch, heartbeat=beat)

    # Chips draws a summary that equals the reply only once.
    if not words.strip():
        transition.turn.summary = text.clip("Sent " + ", ".join(each.name for each in parcels), 500)
    elif text.units(words) > text.SUMMARY_LIMIT:
        transition.turn.summary = "Answered in full above."
    elif words != text.NO_REPLY or not transition.turn.summary:
        transition.turn.summary = words
