"""`!model` and `!compress`, which the feature `settings` carries out as for the page in Chips."""

from typing import Any

from chips_hermes.bridge.control.server import ControlServer
from chips_hermes.bridge.inbound.commands import Call
from chips_hermes.bridge.runtime.config import RuntimeConfig
from chips_hermes.chips.text import code
from chips_hermes.errors import BridgeError, HermesError

_NO_FOCUS = "I cannot choose what a summary keeps. Send `!compress` with no other words."


class Settings:
    """Puts a room's words into control commands, and their results into words."""

    def __init__(self, config: RuntimeConfig, control: ControlServer) -> None:
        self._config, self._control = config, control

    async def model(self, call: Call) -> str:
        before = await self._run("model", call)
        if not call.words:
            return f"My model is {_named(before)}.\n\n{_choices(before)}"
        name, _, effort = call.words.strip("`").partition(" ")
        try:
            after = await self._run(
                "model", call, model=name, effort=effort.strip().lower() or None
            )
        except HermesError:
            raise
        except BridgeError as error:
            still = f"My model is still {_named(before)}.\n\n{_choices(before)}"
            raise BridgeError(error.cause, still) from None
        return f"My model is now {_named(after)}."

    async def model_in_use(self, call: Call) -> str:
        return _named(await self._run("model", call))

    async def compress(self, call: Call) -> str:
        """Have it begun. Its turn shows in the room, and says at its end what came of it."""
        if call.words:
            return _NO_FOCUS
        await self._run("compact", call, cause=call.id)
        return ""

    async def _run(self, command: str, call: Call, **arguments: object) -> dict[str, Any]:
        if "settings" in self._config.disable:
            raise BridgeError(
                f"`!{call.name}` needs the feature settings, which is switched off.",
                'Take "settings" out of "disable" in the bridge\'s config, and restart the bridge.',
            )
        arguments["conversation"] = call.conversation
        return dict(await self._control.run(command, arguments, call.sender.participant_id))


def _named(model: dict[str, Any]) -> str:
    effort = f", with effort {model['effort']}" if model.get("effort") else ""
    return code(model["model"]) + effort


def _choices(model: dict[str, Any]) -> str:
    choices = model["choices"]
    efforts = [
        effort["id"]
        for each in choices
        if each["id"] == model["model"]
        for effort in each["efforts"]
    ]
    if len(choices) > 1:
        lines = [
            "Hermes offers " + ", ".join(code(each["id"]) for each in choices) + ".",
            "Send `!model NAME` to change it, or `!model default` to go back.",
        ]
    else:
        lines = [
            "This Hermes offers no other. To add one, list it under `model_routes` in its API "
            "server's settings, in config.yaml. To change its own, run `hermes model`."
        ]
    if efforts:
        lines.append(f"`!model NAME EFFORT` also sets the effort: {', '.join(efforts)}.")
    return " ".join(lines)
