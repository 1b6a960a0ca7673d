"""Commands and looks that the tests of processes share."""

import shlex
import socket
import sys
from pathlib import Path

import psutil

from chips_hermes.features.processes import family
from chips_hermes.features.processes.registry import Registry
from chips_hermes.sandbox.waiting import until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def server(port, *host):
    return shlex.join(
        [sys.executable, str(Path(__file__).with_name("server.py")), f"{port}", *host]
    )


def after(file, then):
    """Make a command that waits until a file is there."""
    return f"until [ -e {shlex.quote(str(file))} ]; do sleep 0.02; done; {then}"


def runs(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def pid_in(file):
    return int(await until(lambda: file.exists() and file.read_text().strip(), f"a pid in {file}"))


async def stop_all(state):
    await family.stop(*Registry(state).all())
