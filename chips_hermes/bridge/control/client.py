"""Asks a running bridge something. Imports only the standard library, so `status` is quick."""

import json
import socket
from pathlib import Path
from typing import Any

from chips_hermes.base.sockets import check_private, socket_path
from chips_hermes.errors import BridgeError

ANSWER_WITHIN = 10.0


class NotListening(BridgeError):
    """No bridge has the socket open: none runs, or it is waiting, or it is an older release."""


def path_in(state: Path) -> Path:
    return socket_path(state, "control")


def call(
    state: Path, command: str, arguments: dict[str, Any] | None = None, *, asker: str = "cli"
) -> dict[str, Any]:
    """Run a command in the bridge of this state, and give its result. Raises BridgeError."""
    request = {"command": command, "arguments": arguments or {}, "asker": asker}
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(ANSWER_WITHIN)
        try:
            check_private(path_in(state))
            connection.connect(str(path_in(state)))
            connection.sendall(json.dumps(request).encode() + b"\n")
            with connection.makefile("rb") as answers:
                answer = json.loads(answers.readline())
        except TimeoutError:
            raise BridgeError(
                f"The bridge did not answer within {ANSWER_WITHIN:.0f} s.",
                "If it stays so, stop it and start it again. For the login service, run: "
                "chips-hermes keep",
            ) from None
        except (OSError, ValueError):
            raise NotListening("No bridge is listening.", "Start it: chips-hermes keep") from None
    if error := answer.get("error"):
        raise BridgeError(error["cause"], error["fix"])
    result: dict[str, Any] = answer["result"]
    return result
