"""Whether a port on this machine is taken, and by what."""

import asyncio
import errno
import socket
from contextlib import suppress
from typing import TYPE_CHECKING

from chips_hermes.features.processes import family

if TYPE_CHECKING:
    import psutil

_LOOPBACK = ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1"))
_CONNECT_WITHIN = 0.5


async def accepts(port: int) -> bool:
    """Say whether a server takes connections on either loopback address."""
    for kind, host in _LOOPBACK:
        with suppress(OSError), socket.socket(kind) as probe:
            probe.setblocking(False)
            async with asyncio.timeout(_CONNECT_WITHIN):
                await asyncio.get_running_loop().sock_connect(probe, (host, port))
            if probe.getsockname() != probe.getpeername():  # A socket can connect to itself.
                return True
    return False


async def is_taken(port: int) -> bool:
    try:
        with socket.socket() as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind(("", port))  # This finds one on any address, and accepts nothing.
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            return True
    return await accepts(port)


def holders(port: int) -> set["psutil.Process"]:
    """Find this user's processes that listen on a port. Another user's cannot be seen."""
    import psutil

    found = set()
    for process in (psutil.Process(), *family.own_processes()):
        with suppress(psutil.Error, OSError):
            sockets = process.net_connections("tcp")
            if any(s.status == psutil.CONN_LISTEN and s.laddr.port == port for s in sockets):
                found.add(process)
    return found


def named(holding: set["psutil.Process"]) -> str:
    """Name a holder by its program alone, since a command line may hold a secret."""
    import psutil

    for process in sorted(holding, key=lambda each: each.pid):
        with suppress(psutil.Error):
            return f"{process.name()} (pid {process.pid})"
    return "a program of another user's, or of the system's"
