r"""The scripts that the scripted model obeys: markers in a person's words.

    [[run CMD]]            call the terminal
    [[tool NAME {json}]]   call any tool. OLD|NEW names one that Hermes has renamed.
    [[and]]                between two calls: make both in one step
    [[say TEXT]]           words. Before a call they are interim words; last, the answer.
                           \n, \r, \t, \\ and \xNN are escapes. [[say]] answers nothing at all.
    [[repeat N TEXT]]      TEXT, N times over. {n} in it counts them, for Hermes may take a long
                           exact repeat for a model in a loop.
    [[stream N RATE]]      N words, a delta each, RATE a second
    [[result]]             say what the last tool returned
    [[think TEXT]]         reasoning content
    [[usage IN OUT]]       report these tokens for the step
    [[cut]]                end the step with finish_reason "length", as at an output limit
    [[hold NAME]]          wait, before the step is answered, until the hold is released
    [[fail STATUS]]        answer the step with an HTTP error

A step is one reply of the model, and each call ends one. What is not a marker is ignored.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

DEFAULT_ANSWER = "Noted."
LAST_RESULT = "\0result\0"

_OPENING = re.compile(
    r"\[\[(run|tool|and|say|repeat|stream|result|think|usage|cut|hold|fail)(?: |(?=]]))"
)
_ESCAPE = re.compile(r"\\(x[0-9a-f]{2}|[nrt\\])")
_SPEAKER = re.compile(r" says:[ \t]*$", re.MULTILINE)
_HEADING = re.compile(r"^(?=\[Chips, )", re.MULTILINE)
_CALLED_OFF = re.compile(r"^(?!>).*(\bis over\b|[Dd]o not carry it on)", re.MULTILINE)


@dataclass
class Call:
    name: str
    arguments: dict[str, Any]


@dataclass
class Step:
    text: str | None = None
    thinking: str = ""
    calls: list[Call] = field(default_factory=list)
    holds: list[str] = field(default_factory=list)
    failure: int | None = None
    tokens: tuple[int, int] = (1200, 34)
    rate: float | None = None
    is_cut: bool = False

    def deltas(self) -> list[str]:
        text = self.text or ""
        if self.rate:
            return re.findall(r"\S+\s*|\s+", text)
        return [text[start : start + 4000] for start in range(0, len(text), 4000)]


def say(text: str) -> str:
    """The marker that says exactly `text`."""
    return "[[say " + re.sub(r"[\\\[\]\n\r]", lambda m: f"\\x{ord(m[0]):02x}", text) + "]]"


def tool(name: str, /, **arguments: Any) -> str:
    """The marker that makes exactly this call."""
    return f"[[tool {name} {json.dumps(arguments)}]]"


def spoken(message: str) -> str:
    """A person's words, less the notes and quoted context that the bridge puts before them.

    Hermes may join a request that it never answered to the next. A model then does both, unless a
    note calls the earlier one off.
    """
    asked: list[str] = []
    for request in filter(None, _HEADING.split(message)):
        speaker = _SPEAKER.search(request)
        if _CALLED_OFF.search(request[: speaker.start()] if speaker else request):
            asked.clear()
        asked.append(request[speaker.end() :].strip() if speaker else request)
    return "\n\n".join(asked)


def has_markers(words: str) -> bool:
    return _OPENING.search(words) is not None


def parse(script: str) -> list[Step]:
    """The steps of a script. The last makes no call. A faulty script answers with its fault."""
    steps = [Step()]
    joined = False
    for name, body in _markers(script):
        try:
            if name in ("run", "tool"):
                if not (joined and len(steps) > 1):
                    steps.append(Step())
                steps[-2].calls.append(_call(name, body))
            else:
                _apply(steps[-1], name, body)
        except ValueError as error:
            return [Step(text=f"I cannot follow the marker `{name} {body[:80]}`: {error}.")]
        joined = name == "and"
    if steps[-1].text is None:
        steps[-1].text = DEFAULT_ANSWER
    return steps


def _call(name: str, body: str) -> Call:
    if name == "run":
        return Call("terminal", {"command": body})
    tool_name, _, written = body.partition(" ")
    arguments = json.loads(written or "{}")
    if not isinstance(arguments, dict):
        raise ValueError("a tool's arguments are a JSON object")
    return Call(tool_name, arguments)


def _apply(step: Step, name: str, body: str) -> None:
    first, _, rest = body.partition(" ")
    said = step.text or ""
    match name:
        case "say":
            step.text = said + _unescape(body)
        case "repeat":
            step.text = said + "".join(
                _unescape(rest).replace("{n}", str(number)) for number in range(int(first))
            )
        case "stream":
            step.text = said + "".join(f"w{number} " for number in range(int(first)))
            step.rate = float(rest)
        case "result":
            step.text = said + LAST_RESULT
        case "think":
            step.thinking += _unescape(body)
        case "usage":
            step.tokens = (int(first), int(rest))
        case "cut":
            step.is_cut = True
        case "hold":
            step.holds.append(body)
        case "fail":
            step.failure = int(body)


def _unescape(text: str) -> str:
    named = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\"}
    return _ESCAPE.sub(lambda m: named.get(m[1]) or chr(int(m[1][1:], 16)), text)


def _markers(script: str) -> Iterator[tuple[str, str]]:
    position = 0
    while opening := _OPENING.search(script, position):
        end = _closing(script, opening.end(), holds_json=opening[1] == "tool")
        if end < 0:
            return
        yield opening[1], script[opening.end() : end]
        position = end + 2


def _closing(script: str, start: int, holds_json: bool) -> int:
    """Where a marker ends. It may hold balanced brackets, and any at all in a JSON string."""
    depth = 0
    tokens = re.compile(r'"(?:[^"\\]|\\.)*"|[\[\]]' if holds_json else r"[\[\]]")
    for token in tokens.finditer(script, start):
        if token[0] == "[":
            depth += 1
        elif token[0] == "]" and depth:
            depth -= 1
        elif script.startswith("]]", token.start()):
            return token.start()
    return script.find("]]", start)
