"""The real `chips-hermes panel`, beside a `sandbox.bridge.Bridge`."""

import re

from chips_hermes.errors import BridgeError
from chips_hermes.sandbox.bridge import Bridge
from chips_hermes.sandbox.waiting import until

_ADDRESS = re.compile(r"^(http://\S+)\n", re.MULTILINE)


async def start_panel(bridge: Bridge, port: int | None = 0) -> str:
    """Give the address that it prints. It ends when the bridge is closed."""
    child = bridge.spawn("panel", "--no-open", *([] if port is None else ["--port", str(port)]))
    await until(
        lambda: _ADDRESS.search(child.output) or child.exit_code is not None, "the panel to start"
    )
    if found := _ADDRESS.search(child.output):
        return found[1]
    raise BridgeError(child.output.strip())
