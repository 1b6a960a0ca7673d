"""`!workflow`, which puts a room's words into the commands."""

import io
import re
from pathlib import Path
from typing import Any

from chips_hermes.base.display import quoted
from chips_hermes.base.textfile import LARGEST, decode
from chips_hermes.bridge.control.server import ControlServer
from chips_hermes.bridge.inbound.commands import Call
from chips_hermes.bridge.runtime.link import ChipsLink
from chips_hermes.chips import api, files, text
from chips_hermes.errors import BridgeError
from chips_hermes.features.workflows import library, reports
from chips_hermes.features.workflows.wording import ROOM

# Each verb's form, the arguments that it needs, and the one that takes the rest of the words.
_VERBS: dict[str, tuple[str, tuple[str, ...], str]] = {
    "list": ("", (), ""),
    "new": ("NAME [--template TEMPLATE]", ("workflow",), "template"),
    "show": ("NAME", ("workflow",), ""),
    "validate": ("(attach the file)", (), "text"),
    "save": ("(attach the file)", (), "text"),
    "delete": ("NAME", ("workflow",), ""),
    "run": ("NAME [--input TEXT]", ("workflow",), "input"),
    "runs": ("[NAME]", (), "workflow"),
    "status": ("RUN", ("run",), ""),
    "approve": ("RUN GATE ANSWER [WORDS]", ("run", "gate", "answer"), "words"),
    "retry": ("RUN [--from NODE]", ("run",), "node"),
    "cancel": ("RUN", ("run",), ""),
    "schedule": ("NAME on|off [--input TEXT]", ("workflow", "on"), "input"),
}
_FLAG_OF = {"template": "template", "input": "input", "node": "from", "words": "words"}
_QUOTED = r"\"([^\"]*)\"|'([^']*)'|“([^”]*)”|‘([^’]*)’|`([^`]*)`"
_WORD = re.compile(rf"\s*(?:(?:{_QUOTED})(?!\S)|(\S+))")
_DASHES = "(?:--|—|–)"  # A phone makes one dash of two.
_SWITCH = re.compile(rf"(?<!\S){_DASHES}(json|wait)(?!\S)")
_ONLY_ON_THE_MACHINE = "works only on the bridge's own machine, with `chips-hermes workflow`."


class RoomDoor:
    """Reads one `!workflow`, has its command run, and words the result."""

    def __init__(self, control: ControlServer, chips: ChipsLink) -> None:
        self._control, self._chips = control, chips

    async def handle(self, call: Call, space: str) -> str:
        verb, rest = _next_word(call.words)
        verb = verb.lower()
        if verb == "import":
            return f"`import` {_ONLY_ON_THE_MACHINE}"
        if verb not in _VERBS:
            forms = (f"- `{f'!workflow {name} {_VERBS[name][0]}'.strip()}`" for name in _VERBS)
            return "\n".join(["A workflow is a design of steps that I run to its end.", "", *forms])
        if re.match(rf"(\S+\s+){{0,2}}{_DASHES}room\b", rest):
            return f"A workflow runs in the room that asks. `--room` {_ONLY_ON_THE_MACHINE}"
        as_json = "json" in _SWITCH.findall(rest)
        arguments = _arguments(verb, _SWITCH.sub("", rest))
        if verb in ("validate", "save") and (call.message.attachments or not arguments):
            arguments = await self._attached(call, space)
        arguments |= {"conversation": call.conversation, "cause": call.id}
        try:
            result = await self._control.run(
                f"workflow.{verb}", arguments, call.sender.participant_id
            )
        except BridgeError as error:
            return ROOM.plain(str(error), 4000)
        if as_json:
            return ROOM.as_json(result)
        # The run itself shows the room what came of these.
        return (
            ""
            if verb in ("run", "retry", "approve", "cancel")
            else reports.report(verb, result, ROOM)
        )

    async def _attached(self, call: Call, space: str) -> dict[str, Any]:
        if len(call.message.attachments) != 1:
            raise BridgeError("That needs one file.", "Attach the design to the command.")
        (attachment,) = call.message.attachments
        name, content = text.file_name(attachment.filename), io.BytesIO()
        if (attachment.byte_size or 0) > LARGEST:
            raise BridgeError(f"{name} is larger than the limit of 1 MiB.")
        try:
            await files.download(self._chips.api, space, attachment, content, LARGEST)
        except (api.Away, api.Refused) as error:
            raise BridgeError(f"I could not open {name}: {error}", "Send it again.") from None
        return {
            "text": decode(content.getvalue(), Path(name)),
            "source": quoted(attachment.filename),
            "workflow": library.name_of(attachment.filename),
        }


def _next_word(words: str) -> tuple[str, str]:
    if found := _WORD.match(words):
        return found[found.lastindex or 0], words[found.end() :].strip()
    return "", ""


def _arguments(verb: str, words: str) -> dict[str, Any]:
    form, needed, last = _VERBS[verb]
    misuse = BridgeError(f"Write it as `{f'!workflow {verb} {form}'.strip()}`.")
    arguments: dict[str, Any] = {}
    for name in needed:
        arguments[name], words = _next_word(words)
        if not arguments[name]:
            raise misuse
    if "on" in arguments:
        if (state := arguments["on"].lower()) not in ("on", "off"):
            raise misuse
        arguments["on"] = state == "on"
    if last in _FLAG_OF:
        words = re.sub(rf"\A{_DASHES}{_FLAG_OF[last]}(?:=|\s+|\Z)", "", words)
    if words := words.strip():
        if not last:
            raise misuse
        only, more = _next_word(words)
        arguments[last] = words if more else only
    return arguments
