"""Ports on loopback, and a thread to serve from."""

import asyncio
import errno
import random
import socket
import threading
from collections import deque
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

HOST = "127.0.0.1"
T = TypeVar("T")

_MOST_RESERVED = 32
_reserved: deque[socket.socket] = deque()


def free_port() -> int:
    """Pick a TCP port, and keep other callers off it, in this process and in others.

    The latest ports are reserved by holding the UDP port of the same number, since a server may
    be seconds from listening. All are below the range of outgoing connections, so that none takes
    one during a restart.
    """
    while True:
        port = random.SystemRandom().randrange(20000, 32000)
        holder = socket.socket(type=socket.SOCK_DGRAM)
        try:
            holder.bind((HOST, port))
            with socket.socket() as probe:
                probe.bind((HOST, port))
        except OSError as error:
            holder.close()
            if error.errno != errno.EADDRINUSE:
                raise
            continue
        _reserved.append(holder)
        if len(_reserved) > _MOST_RESERVED:
            _reserved.popleft().close()
        return port


def dead_port() -> socket.socket:
    """A port that refuses every connection for as long as this socket stays open."""
    holder = socket.socket()
    holder.bind((HOST, 0))
    return holder


class LoopThread:
    """An event loop of its own, for a server that outlives its callers' loops."""

    def __init__(self, name: str) -> None:
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, name=name, daemon=True)
        self._thread.start()

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self.loop)

    async def call(self, work: Coroutine[Any, Any, T]) -> T:
        return await asyncio.wrap_future(self.submit(work))

    def close(self) -> None:
        self.submit(_cancel_the_rest()).result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()


async def _cancel_the_rest() -> None:
    rest = asyncio.all_tasks() - {asyncio.current_task()}
    for task in rest:
        task.cancel()
    await asyncio.gather(*rest, return_exceptions=True)
