"""Makes one request of the messages that piled up, and takes one of them out again."""

from collections.abc import Iterable, Sequence

from chips_hermes.chips import text
from chips_hermes.chips.events import Message
from chips_hermes.turn import invocation, prompt
from chips_hermes.turn.request import CHAT, Request

MOST_MESSAGES = 20
_MOST_CHARACTERS = 100_000
_LONGEST_GOAL = 4000


def goal(messages: Iterable[Message]) -> str:
    return text.clip("\n".join(map(prompt.goal, messages)), _LONGEST_GOAL)


def can_fold(request: Request) -> bool:
    """Say whether it is a plain message: no reply, none handed over again, and no `!word`."""
    message = request.message
    if message is None or request.kind != "message" or request.origin != CHAT:
        return False
    apart = request.words or request.earlier or message.handed or message.replying_to
    return not apart and invocation.read(message) is None


def fold(first: Request, behind: Iterable[Request]) -> Request:
    """Join to a request as many as can be of those right behind it. It keeps its turn's id."""
    taken, size = [first], sum(len(message.text) for message in first.messages)
    for request in behind if can_fold(first) else ():
        size += sum(len(message.text) for message in request.messages)
        if not can_fold(request) or size > _MOST_CHARACTERS or len(taken) == MOST_MESSAGES:
            break
        taken.append(request)
    if len(taken) == 1:
        return first
    folded = tuple(request.turn for request in taken[1:])
    joined = first.model_copy(update={"at": taken[-1].at, "first_at": first.at, "folded": folded})
    return holding(joined, [message for request in taken for message in request.messages])


def holding(request: Request, messages: Sequence[Message]) -> Request:
    """Give the request with these messages, of which there is at least one, in place of its own."""
    *earlier, last = messages
    changed = {"earlier": tuple(earlier), "message": last, "goal": goal(messages)}
    return request.model_copy(update=changed)
