"""What the tour shows, in order, and what the scripted model does in each scene."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from chips_hermes.sandbox.model import Request
from chips_hermes.sandbox.script import say, spoken, tool


@dataclass(frozen=True)
class Scene:
    """`line` is what a person types. It has a `script` if it is words for the model."""

    shows: str
    line: str
    script: str | Callable[[Request], str] | None = None
    answer: str | None = None  # What the tour types at the scene's card or question.
    stop: bool = False  # The tour stops the turn at its first step.
    files: int = 0  # How many must come back.


def _tidy(request: Request) -> str:
    refused = "BLOCKED" in "".join(request.results[-1:])
    return "[[run mkdir -p drafts/old]][[run rm -rf drafts]]" + say(
        "That was not allowed, so the drafts stay." if refused else "The drafts are gone."
    )


def _offer(request: Request) -> str:
    chosen = json.loads("".join(request.results[-1:]) or "{}").get("answer")
    asked = {"question": "What would you like?", "options": ["Tea", "Coffee"]}
    ask = tool("chips_ask", **asked)
    if "chips_ask" not in request.tools:  # 0.22 offers a plugin's tools only this way.
        ask = tool("tool_call", name="chips_ask", arguments=asked)
    return ask + say(f"{chosen} it is." if chosen else "Another time, then.")


def _recall(request: Request) -> str:
    said = [spoken(str(each["content"])) for each in request.history if each["role"] == "user"]
    if not said:
        return say("Nothing yet.")
    lines = (f"- {words.splitlines()[0][:80]}" for words in said if words)
    return say("\n".join(["The history that Hermes gave me has you saying:", *lines]))


SCENES = [
    Scene(
        "Steps as they happen, and a file",
        "Write me a packing list",
        say("I will see what is here first.")
        + "[[run ls -a]]"
        + tool("write_file", path="packing.md", content="# Packing\n\n- Tent\n- Map\n- Stove\n")
        + say("Here is your list.\nMEDIA:packing.md"),
        files=1,
    ),
    Scene("A card: Hermes waits for your yes", "Clear out the old drafts", _tidy, answer="y"),
    Scene("A question", "Help me choose a drink", _offer, answer="1"),
    Scene(
        "A turn to stop with /stop",
        "Take a long nap",
        "[[run sleep 120]]" + say("I am awake again."),
        stop=True,
    ),
    Scene("A second agent", "/agent Scout"),
    Scene(
        "Something for it to remember", "My lucky bird is a heron", say("I will keep it in mind.")
    ),
    Scene("A fork of it", "/fork"),
    Scene("The copy remembers", "What have I told you?", _recall),
]


def improvise(request: Request) -> str:
    """The script for words that hold no markers."""
    words = spoken(request.message)
    for scene in SCENES:
        if scene.script and scene.line.rstrip("?").casefold() in words.casefold():
            return scene.script if isinstance(scene.script, str) else scene.script(request)
    return say(
        f"I am a scripted model, so I cannot really answer. This reached me: “{words[:300]}”\n"
        "Type /help for what I can do, or run `chips-hermes try --mine` to use your own model."
    )
