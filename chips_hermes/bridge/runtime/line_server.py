"""A Unix socket on which each connection brings one JSON object, and is answered with one."""

import asyncio
import json
import logging
import socket
from collections.abc import Awaitable, Callable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from chips_hermes.base.sockets import check_private
from chips_hermes.base.wire import read_object
from chips_hermes.bridge.runtime.background import Background

log = logging.getLogger(__name__)

_LONGEST_LINE = 16 * 1024 * 1024
_SPEAK_WITHIN = 10


class LineServer:
    """Listens for the user alone. `answer` is given None for a request that cannot be read."""

    def __init__(
        self,
        path: Path,
        background: Background,
        answer: Callable[[dict[str, Any] | None], Awaitable[Mapping[str, object]]],
    ) -> None:
        self.path, self._background, self._answer = path, background, answer
        self._server: asyncio.Server | None = None
        self._binding = asyncio.Lock()

    async def listen(self) -> None:
        """Make the socket unless it is there: a cleaner of /tmp may remove it. Raises OSError."""
        async with self._binding:
            if self._server and self.path.is_socket():
                return
            if self._server:
                self._server.close()
            self.path.parent.mkdir(mode=0o700, exist_ok=True)
            check_private(self.path)
            self._server = await asyncio.start_unix_server(
                self._accept, self.path, limit=_LONGEST_LINE, backlog=socket.SOMAXCONN
            )

    def close(self) -> None:
        if self._server:
            self._server.close()
            with suppress(OSError):
                self.path.unlink()
                self.path.parent.rmdir()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if not self._background.spawn("Answering on a local socket", self._serve, reader, writer):
            writer.close()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer):
            try:
                async with asyncio.timeout(_SPEAK_WITHIN):
                    request = read_object(await reader.readline())
            except ValueError:
                request = None
            except (OSError, TimeoutError):
                log.debug("A client of %s hung up.", self.path)
                return
            writer.write(json.dumps(await self._answer(request)).encode() + b"\n")
