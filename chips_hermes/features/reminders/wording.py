"""The words for what reaches a room outside any turn, and what the model is told of that."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo

from chips_hermes.chips.text import clean, clip, code
from chips_hermes.turn import prompt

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

_NEVER_FIRES = """\
This Hermes never runs your scheduled jobs, so make none. If you are asked for a reminder, or for \
anything later, say that it cannot be done until your profile has a gateway of its own."""
_OWN_GATEWAY = (
    "Whoever runs the bridge can give this profile a gateway of its own, and name that as this "
    "agent's `url` in the bridge's config."
)
_SHORT_REASON = 500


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


def instructions(zone: str, *, jobs_fire: bool) -> str:
    if not jobs_fire:
        return _NEVER_FIRES
    return _INSTRUCTIONS.format(zone=f" ({zone})" if zone else "")


def note(words: str) -> str:
    return NOTE + prompt.quoted(clip(clean(words), _NOTED))


def result(who: Listener, name: str, words: str, at: float, now: float) -> str:
    if now - at > LATE:
        return who.told(f"This is from {who.time(at)}, when {_job(name)} ran:\n\n{words}")
    return who.told(words)


def failure(who: Listener, name: str, reason: str, at: float, *, repeats: bool) -> str:
    why = f"The reason: {code(reason, _SHORT_REASON)}."
    if not reason.strip():
        why = "It came to no answer."
    then = (
        "It stays scheduled, and I will say no more of it until it works again."
        if repeats
        else "Ask me again if you still want it."
    )
    return who.told(f"On {who.time(at)}, {_job(name)} failed. {why} {then}")


def in_full(reason: str) -> str:
    """Give a job's own account of its failure, if `failure` would cut it or lose its files."""
    return f"\n\n{reason}" if len(reason) > _SHORT_REASON or "MEDIA:" in reason else ""


def never_fires(who: Listener, name: str) -> str:
    return who.told(
        f"I made {_job(name)}, but it will not run: this Hermes runs only the jobs of its "
        f"gateway's own profile. {_OWN_GATEWAY}"
    )


def ticker_fails(who: Listener, name: str) -> str:
    return who.told(
        f"I made {_job(name)}, but Hermes's scheduler is failing, so no job runs for now. "
        "To see why, run `chips-hermes doctor` on the bridge's machine."
    )


def paused_by_a_new_link(name: str, job: str) -> str:
    return (
        f"I have paused {_job(name)}. It was made in a room from before this bridge's new link, "
        "where I can no longer post. Ask me for it again if you still want it. To delete the old "
        f"one, ask me to remove the job {code(job, 80)}."
    )


def vanished(who: Listener, name: str, due: float) -> str:
    return who.told(
        f"On {who.time(due)}, {_job(name)} was due, but it left no result: it was removed, or "
        "failed before it began. Ask me again if you still want it."
    )


def overdue(who: Listener, name: str, due: float) -> str:
    return who.told(
        f"On {who.time(due)}, {_job(name)} was due, but Hermes has not run it. Check with "
        "`chips-hermes doctor` on the bridge's machine."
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
    about = f" {code(goal, 100)}" if goal.strip() else ""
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
    return f"the job {code(name, 80)}" if name.strip() else "a job"
