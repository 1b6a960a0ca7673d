import json
import os

import pytest

from chips_hermes.base.paths import Paths
from chips_hermes.sandbox.chips import Chips, Limits
from chips_hermes.sandbox.loopback import dead_port


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    """`programs(name, script)` puts a program on a PATH that holds no other."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("HERMES_BIN", "")  # Reading a config sets it, and this has that undone.

    def put(name, script=""):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o700)
        return folder / name

    put("security", "exit 44")  # Else, on a Mac, the real keychain would be asked.
    return put


@pytest.fixture
def paths(home):
    return Paths.of()


@pytest.fixture
def configure(paths):
    def write(fields=None):
        paths.config.parent.mkdir(exist_ok=True)
        paths.config.write_text(json.dumps({"manageGateway": False, **(fields or {})}))

    write()
    return write


@pytest.fixture
def closed_url():
    with dead_port() as holder:
        yield f"http://127.0.0.1:{holder.getsockname()[1]}"


@pytest.fixture
async def chips():
    async with Chips(Limits(join_poll=0)) as chips:
        yield chips


@pytest.fixture
def local_hermes(hermes22, configure, monkeypatch):
    """The stand-in 0.22, as this user's own Hermes."""
    monkeypatch.setitem(os.environ, "HERMES_HOME", str(hermes22.home))
    return hermes22
