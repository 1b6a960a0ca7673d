"""The words for what reaches a room outside any turn, and what the model is told of that."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo

from chips_hermes.chips.outgoing import Outgoing, Parcel
from chips_hermes.chips.text import clean, clip, one_line
from chips_hermes.turn import endings, prompt
from chips_hermes.turn.state import Turn
from chips_hermes.turn.transition import Transition

LATE = 300
NOTE = "Since your last turn, this was posted in the room as you, for a job or a sub-agent:\n"
_NOTED = 2000
# What still means the same after a name on its line, as a heading, list, fence or file would not.
_PROSE = re.compile(r"(?!MEDIA|\d+[.)] |.*\|)\w")

_INSTRUCTIONS = """\
For a reminder, or anything to be done later or regularly, create a job with your cron tool. Its \
final answer is posted in this room, with an @ for whoever asked. That holds even where the tool \
says that the job is local-only or will not be delivered, so leave `deliver` unset. A job knows \
nothing of this conversation: put in its prompt all that it needs, such as a reminder's words, the \
person's time zone, or your folder and how to send a file.
A time is meant in the zone of the person who said it, which the room's note gives. Write a single \
time with that offset, as in 2030-01-31T10:00:00-08:00. Hermes reads a cron expression in its own \
zone{zone}, so convert the hour, and the day if it changes. Check the next_run_at that comes back.
A background sub-agent's result is posted here too, as it wrote it, and starts no turn of yours."""


@dataclass(frozen=True)
class Listener:
    """Whoever asked. With no handle, nobody is called."""

    handle: str = ""
    zone: tzinfo = UTC

    def time(self, at: float) -> str:
        local = datetime.fromtimestamp(at, self.zone)
        return f"{local:%a} {local.day} {local:%b} at {local:%H:%M} ({self.zone})"

    def told(self, words: str) -> str:
        gap = " " if _PROSE.match(words) else "\n\n"
        return f"{self.handle}{gap}{words}" if self.handle else words


def instructions(zone: str) -> str:
    return _INSTRUCTIONS.format(zone=f" ({zone})" if zone else "")


def posts(key: str, words: str, found: tuple[Parcel | str | None, ...]) -> list[Outgoing]:
    """Split words and give them their files as for a reply, but on no run."""
    transition = Transition(Turn(id=key, entry=0), 0)
    endings.post_reply(transition, words, found)
    return [event.model_copy(update={"run_id": None}) for event in transition.events]


def note(words: str) -> str:
    return NOTE + prompt.quoted(clip(clean(words), _NOTED))


def result(who: Listener, name: str, words: str, at: float, now: float) -> str:
    if now - at > LATE:
        return who.told(f"This is from {who.time(at)}, when {_job(name)} ran:\n\n{words}")
    return who.told(words)


def failure(who: Listener, name: str, reason: str, at: float, *, repeats: bool) -> str:
    why = f"The reason: {_code(reason, 500)}." if reason.strip() else "It came to no answer."
    then = (
        "It stays scheduled, and I will say no more of it until it works again."
        if repeats
        else "Ask me again if you still want it."
    )
    return who.told(f"On {who.time(at)}, {_job(name)} failed. {why} {then}")


def vanished(who: Listener, name: str, due: float) -> str:
    return who.told(
        f"On {who.time(due)}, {_job(name)} was due, but it left no result: it was removed, or "
        "failed before it began. Ask me again if you still want it."
    )


def overdue(who: Listener, name: str, due: float) -> str:
    return who.told(
        f"On {who.time(due)}, {_job(name)} was due, but Hermes has not run it. Check with "
        "`hermes cron status`. Hermes 0.19 runs only the jobs of a gateway's own profile, so give "
        "any other profile a gateway of its own."
    )


def left_out(who: Listener, name: str, count: int) -> str:
    runs = "1 earlier run" if count == 1 else f"{count} earlier runs"
    return who.told(
        f"While I could not post here, {_job(name)} kept running. Its newest results follow. "
        f"Hermes has its {runs}."
    )


def next_time(who: Listener, name: str, due: float) -> str:
    return who.told(
        f"In your time zone, {_job(name)} runs next on {who.time(due)}. "
        "Tell me if that is not what you meant."
    )


def unreadable(who: Listener, name: str) -> str:
    return who.told(
        f"I cannot post what {_job(name)} prints, since it is only a script and Hermes is on "
        "another machine. Ask me to give it a prompt."
    )


def finding(goal: str, words: str, *, failed: bool) -> str:
    about = f" {_code(goal, 100)}" if goal.strip() else ""
    return f"My background task{about} {'failed' if failed else 'has ended'}:\n\n{words}"


def findings(who: Listener, each: list[str], at: float, now: float) -> str:
    when = [f"This is from {who.time(at)}."] if at and now - at > LATE else []
    return who.told("\n\n".join(when + each))


def never_reported(who: Listener, since: float) -> str:
    return who.told(
        f"A background task that I began on {who.time(since)} has not reported back, and I have "
        "stopped waiting for it. Ask me again if you still want it."
    )


def _job(name: str) -> str:
    return f"the job {_code(name, 80)}" if name.strip() else "a job"


def _code(text: str, limit: int) -> str:
    """Quote text so that it is neither Markdown nor a mention, whatever it holds."""
    plain = one_line(clean(text)).replace("`", "'").replace("@", "＠")
    return f"`{clip(plain, limit)}`"
