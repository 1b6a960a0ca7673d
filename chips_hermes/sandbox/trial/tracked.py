"""Stops the processes that a trial's agents started, which would outlive its bridge.

As beside a `Child`, a shell waits on a pipe from this process, so that SIGKILL leaves none either.
"""

import asyncio
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from chips_hermes.errors import BridgeError
from chips_hermes.features.processes import family
from chips_hermes.features.processes.registry import Registry


@contextmanager
def stopped_afterwards(state: Path) -> Iterator[None]:
    """Stop every process that this state tracks when the block ends, or this process does."""
    stop = [sys.executable, "-P", "-m", __name__, str(state)]
    if_any = 'read _; [ -d "$0" ] && exec "$@"'
    with subprocess.Popen(
        ["/bin/sh", "-c", if_any, str(Registry(state).root), *stop],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    ):
        yield


if __name__ == "__main__":
    try:
        asyncio.run(family.stop(*Registry(Path(sys.argv[1])).all()))
    except BridgeError as error:
        sys.exit(str(error))
