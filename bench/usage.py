"""What a process takes of the machine."""

import asyncio
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

MB = 1_000_000
_QUIET_FOR = 0.5


class Usage:
    def __init__(self, pid: int) -> None:
        self._process = psutil.Process(pid)

    @property
    def cpu(self) -> float:
        """Seconds so far, user and system, in all of its threads."""
        if sys.platform == "linux":
            # psutil counts in ticks of 10 ms there. This is clock_getcpuclockid(3).
            return time.clock_gettime(~self._process.pid << 3 | 2)
        times = self._process.cpu_times()
        return times.user + times.system

    @property
    def resident(self) -> float:
        return self._process.memory_info().rss / MB

    async def settle(self) -> None:
        """Returns once it has all but stopped working."""
        while True:
            before = self.cpu
            await asyncio.sleep(_QUIET_FOR)
            if self.cpu - before < _QUIET_FOR / 100:
                return

    @contextmanager
    def watching(self) -> Iterator[list[float]]:
        """Its resident memory every 2 ms, from a thread, since a stand-in may block the loop."""
        samples, over = [self.resident], threading.Event()

        def watch() -> None:
            while not over.wait(0.002):
                samples.append(self.resident)

        thread = threading.Thread(target=watch)
        thread.start()
        try:
            yield samples
        finally:
            over.set()
            thread.join()
