"""Listens on loopback, prints the address that lets a person in, and serves until it is ended."""

import errno
import signal
import socket
from contextlib import ExitStack

import uvicorn

from chips_hermes.base.paths import Paths
from chips_hermes.errors import BridgeError
from chips_hermes.panel import opening
from chips_hermes.panel.app import create_app
from chips_hermes.panel.context import Panel
from chips_hermes.panel.guard import HOST, Session

# A browser keeps drafts and choices by port, so the same one is used whenever it is free.
USUAL_PORT = 9120
_END_WITHIN = 2


async def serve(paths: Paths, port: int | None, *, opens_browser: bool) -> None:
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(port))
        session = Session(listener.getsockname()[1])
        config = uvicorn.Config(
            create_app(Panel(paths), session),
            ws="none",
            lifespan="off",
            log_level="error",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_END_WITHIN,
        )
        server = uvicorn.Server(config)

        def end(*_: object) -> None:
            server.should_exit = True

        # Once it has ended, uvicorn raises its signal again, which would skip the tidying.
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, end)
        print(session.address)
        print("That address lets one browser in. Press Ctrl-C to close the panel.")
        if opens_browser:
            stack.enter_context(opening.browser_at(session.address))
        await server.serve([listener])


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((HOST, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        reason = (
            "another program has it" if error.errno == errno.EADDRINUSE else "it is not allowed"
        )
        raise BridgeError(
            f"The panel cannot listen on port {port}: {reason}.",
            "Name another with --port, or leave that out.",
        ) from None
