"""Gives the bridge a workflow command."""

from typing import Any

from chips_hermes.bridge.control.client import NotListening
from chips_hermes.errors import BridgeError
from chips_hermes.panel.context import Panel
from chips_hermes.panel.errors import Refusal


async def ask(panel: Panel, verb: str, **arguments: object) -> dict[str, Any]:
    try:
        return await panel.ask(f"workflow.{verb}", arguments)
    except NotListening:
        raise
    except BridgeError:
        if "workflows" in panel.config().disable:
            fix = 'Take "workflows" out of "disable" in the config, and restart the bridge.'
            raise Refusal("switched_off", "Workflows are switched off.", fix) from None
        raise
