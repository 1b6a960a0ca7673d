"""What the tour shows, in order, and what the scripted model does in each scene."""

import functools
import re
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from chips_hermes.hermes_plugin.results import fields_of
from chips_hermes.sandbox.loopback import HOST, free_port
from chips_hermes.sandbox.model import Request
from chips_hermes.sandbox.script import say, spoken, tool


@dataclass(frozen=True)
class Scene:
    """`line` is what a person types. It has a `script` if the model has a part in it."""

    shows: str
    line: str
    script: str | Callable[[Request], str] | None = None
    answer: str | None = None  # What the tour types at the scene's card or question.
    stop: bool = False  # The tour stops the turn at its first step.
    files: int = 0  # How many must come back.
    cue: str = ""  # The words at which the model plays the script, if they are not `line`.
    says: str = ""  # What the room must be told.
    pushes: bool = False  # Its reply must come with a commit, so it needs git.


def _result(request: Request) -> dict[str, Any]:
    return fields_of("".join(request.results[-1:]))


def _failed(request: Request) -> str:
    return f"That did not work. {_result(request).get('error', '')}".strip()


def _plan(status: str) -> str:
    items = ("See what is here", "Write the list")
    todos = [{"id": item, "content": item, "status": status} for item in items]
    return tool("todo|todo_list", todos=todos)


def _tidy(request: Request) -> str:
    refused = "BLOCKED" in "".join(request.results[-1:])
    return "[[run mkdir -p drafts/old]][[run rm -rf drafts]]" + say(
        "That was not allowed, so the drafts stay." if refused else "The drafts are gone."
    )


def _offer(request: Request) -> str:
    chosen = _result(request).get("answer")
    ask = tool("chips_ask", question="What would you like?", options=["Tea", "Coffee"])
    return ask + say(f"{chosen} it is." if chosen else "Another time, then.")


def _tell_the_day(request: Request) -> str:
    day = _result(request).get("output")
    return "[[run date +%A]]" + say(f"It is {day}." if day else "I was not allowed to look.")


def _start_a_book(request: Request) -> str:
    start = tool("project_start")
    if request.results and not fields_of(request.results[0]).get("ok"):
        return start + say(_failed(request))
    # The tool's answer names the clone, which is not `room/` for a fork.
    about = fields_of("".join(request.results[:1])).get("about", "")
    named = re.search(r"Your clone of it is (.+?)\. Do ", about)
    clone = named[1] if named else "room"
    write = tool("write_file", path=f"{clone}/soup.md", content="# Soup\n\nBoil the water.\n")
    return start + write + say("The book has its first recipe.")


@functools.cache
def _port() -> int:
    return free_port()


def _serve(request: Request) -> str:
    command = f"{shlex.quote(sys.executable)} -m http.server {_port()} --bind {HOST}"
    serving = f"It is at http://{HOST}:{_port()}, and stays up until you leave."
    start = tool("process_start", id="web", command=command, port=_port(), timeout=60)
    return start + say(serving if _result(request).get("ok") else _failed(request))


def _draft(request: Request) -> str:
    if "sent your earlier result back" in request.message:
        return say("Welcome aboard! We are glad that you are here.")
    return say("Welcome to the team.")


def _recall(request: Request) -> str:
    said = [spoken(str(each["content"])) for each in request.history if each["role"] == "user"]
    if not said:
        return say("Nothing yet.")
    lines = (f"- {words.splitlines()[0][:80]}" for words in said if words)
    return say("\n".join(["The history that Hermes gave me has you saying:", *lines]))


def _hand_over(request: Request) -> str:
    result = _result(request)
    if result.get("ok"):
        words = f"Scout says: {result['answer']}"
    else:
        words = f"{_failed(request)}\nMake Scout with /agent Scout, and ask from another room."
    return tool("agent_run", agent="Scout", task="Multiply 6 by 7") + say(words)


def _multiply(request: Request) -> str:
    return "[[run expr 6 '*' 7]]" + say(_result(request).get("output") or _failed(request))


SCENES = [
    Scene(
        "A plan, steps as they happen, and a file",
        "Write me a packing list",
        _plan("pending")
        + say("I will see what is here first.")
        + "[[run ls -a]]"
        + tool("write_file", path="packing.md", content="# Packing\n\n- Tent\n- Map\n- Stove\n")
        + _plan("completed")
        + say("Here is your list.\nMEDIA:packing.md"),
        files=1,
    ),
    Scene(
        "A card: Hermes waits for your yes",
        "Clear out the old drafts",
        _tidy,
        answer="y",
        says="are gone",
    ),
    Scene("A question", "Help me choose a drink", _offer, answer="1", says="Tea it is"),
    Scene(
        "A turn to stop with /stop",
        "Take a long nap",
        "[[run sleep 120]]" + say("I am awake again."),
        stop=True,
    ),
    Scene("A mode", "/mode careful"),
    Scene(
        "In it, any command is a card", "What day is it?", _tell_the_day, answer="y", says="It is"
    ),
    Scene("Hermes's own setting again", "/mode smart"),
    Scene("The room's git project", "Start a recipe book", _start_a_book, pushes=True),
    Scene("A server that outlives its turn", "Serve this folder", _serve, says="It is at"),
    Scene("A room command", "!ps", says="running"),
    Scene(
        "A workflow, from a template",
        "!workflow new welcome",
        says="welcome",
    ),
    Scene(
        "It runs, and waits for you at a gate",
        "!workflow run welcome",
        _draft,
        cue="of the workflow welcome",
        answer="y",
        says="Welcome to the team",
    ),
    Scene("A second agent", "/agent Scout"),
    Scene(
        "Something for it to remember", "My lucky bird is a heron", say("I will keep it in mind.")
    ),
    Scene("A fork of it", "/fork"),
    Scene("The copy remembers", "What have I told you?", _recall, says="heron"),
    Scene("A lane: one agent has another work", "Give Scout a sum", _hand_over, says="says: 42"),
]


def improvise(request: Request) -> str:
    """Write the script for words that hold no markers."""
    words = spoken(request.message)
    parts = [(scene.cue or scene.line, scene.script) for scene in SCENES]
    for cue, script in [*parts, ("Multiply 6 by 7", _multiply)]:
        if script and cue.rstrip("?").casefold() in words.casefold():
            return script if isinstance(script, str) else script(request)
    return say(
        f"I am a scripted model, so I cannot really answer. This reached me: “{words[:300]}”\n"
        "Type /help for what I can do, or run `chips-hermes try --mine` to use your own model."
    )
