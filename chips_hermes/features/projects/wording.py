"""What the agent and the room are told of a project. A file's name always stays text."""

from collections.abc import Sequence
from pathlib import Path

from chips_hermes.chips import text
from chips_hermes.features.projects.git import LEFT_OUT
from chips_hermes.features.projects.keeper import Delivery
from chips_hermes.features.projects.trees import MARKS

_MOST_NAMED = 20
SLOW = "Chips did not answer in time."
LANDED = "My changes are in the project now."
DISOWNED = (
    "My changes were not pushed, since my clone of the project, or the .git in it, was removed or "
    "replaced. I get a new clone at my next turn: ask me then to bring the changes over."
)


def _named(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - _MOST_NAMED} more" if len(paths) > _MOST_NAMED else ""
    return ", ".join(map(text.file_name, paths[:_MOST_NAMED])) + more


def instructions(clone: Path) -> str:
    return (
        f"This room has a project, which its people and agents share. Your clone of it is {clone}. "
        "Do the room's work there. Others' changes are merged in before each of your turns, and "
        "the files as you leave them are committed and pushed after it, so do not commit, pull, "
        "push or switch branches, and leave its .git in place. Keep secrets out of it. What "
        f".gitignore names is not pushed, nor is {', '.join(LEFT_OUT)}."
    )


def not_yours(clones: Sequence[Path]) -> str:
    return (
        "These folders are clones for another room or agent, whatever was said earlier. Do not "
        f"read them or write in them: {', '.join(map(str, clones))}"
    )


def started_over(former: str) -> str:
    return (
        f"You have a new clone of the project, since the one at {former} was removed, replaced or "
        "lost its record. Whatever is left of that is no longer pushed. Copy over any work in it."
    )


def changed(paths: Sequence[str]) -> str:
    return f"Others have changed these files of the project: {_named(paths)}"


def stale(why: str) -> str:
    return f"Your clone of the project may be empty or out of date. {why} Say so if it matters."


def conflict(clone: Path, paths: Sequence[str]) -> str:
    return (
        f"You and someone else changed the same files of the project in {clone}: {_named(paths)}. "
        f"Merge them now. Each place has both versions, from `{MARKS[0]}` to `{MARKS[1]}`, and a "
        "file is not pushed while it has such marks. One without marks is binary, or was moved or "
        "deleted by one of you: `git show HEAD:PATH` gives theirs, and what you leave is pushed."
    )


def not_pushed(delivery: Delivery) -> list[str]:
    """Give a line for each thing that stayed behind."""
    lines = [f"{text.file_name(path)} {why}" for path, why in delivery.held.items()]
    lines += [
        f"{text.file_name(path)} conflicts with someone else's change, and has to be merged."
        for path in delivery.conflicts
    ]
    if delivery.refusal:
        lines.append(f"Every other change, since Chips refused the push: {delivery.refusal}")
    return lines


def listed(lines: Sequence[str]) -> str:
    more = [f"And {len(lines) - _MOST_NAMED} more."] if len(lines) > _MOST_NAMED else []
    rows = "\n".join(f"- {line}" for line in [*lines[:_MOST_NAMED], *more])
    return f"Kept in the clone, and not pushed to the project:\n{rows}"


def delayed(why: str) -> str:
    return f"My changes are not in the project yet. {why} They are kept, and I go on trying."
