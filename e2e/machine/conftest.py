"""For the commands that change a machine: its login service, Hermes's files, and its gateway."""

import os
from contextlib import suppress

import psutil
import pytest

from chips_hermes.hermes.gateway import processes
from chips_hermes.sandbox.waiting import until
from e2e.terminal import start_at_terminal
from tests.service.supervisors import make_supervisor

__all__ = ["make_supervisor"]


@pytest.fixture
async def own_hermes(make_hermes):
    """A real Hermes that is not running. `gateways()` lists those that anyone has started for it.

    The bridge may start it, so what keeps it off the network is in its .env.
    """
    hermes = await make_hermes(start=False)
    offline = [name for name in hermes.env if name.upper().endswith(("_PROXY", "_DISABLED"))]
    with (hermes.home / ".env").open("a") as file:
        file.writelines(f"{name}={hermes.env[name]}\n" for name in offline)
    hermes.gateways = lambda: processes.survey(hermes.home, hermes.port, hermes.log).gateways
    yield hermes
    for gateway in hermes.gateways():
        with suppress(psutil.Error):
            processes.end([*gateway.children(recursive=True), gateway], force=True)


@pytest.fixture
def manager(own_hermes, make_bridge):
    """A bridge that has not run yet, and may start `own_hermes`. It is ended before that is."""
    env = {"HERMES_BIN": str(own_hermes.executable)}
    return make_bridge(own_hermes, {"manageGateway": True}, env=env)


@pytest.fixture
def turn_api_server_off(own_hermes):
    def turn_off():
        file = own_hermes.home / ".env"
        ours = ("API_SERVER_KEY", "API_SERVER_ENABLED")
        lines = file.read_text().splitlines(keepends=True)
        file.write_text("".join(line for line in lines if not line.startswith(ours)))

    return turn_off


@pytest.fixture
def at_terminal():
    """`await at_terminal(bridge, words, answer)`: types that at its question. (Code, output)."""

    async def run(bridge, words, answer):
        process, outside = start_at_terminal([*bridge.command, *words], bridge.env)
        output = bytearray()

        def has_ended():
            ended = process.poll() is not None
            with suppress(OSError):
                while more := os.read(outside, 65536):
                    output.extend(more)
            return ended

        try:
            await until(lambda: has_ended() or b"[y/N]" in output, "a question")
            assert b"[y/N]" in output, output.decode()
            os.write(outside, answer.encode())
            await until(has_ended, "the command to end", 180)
        finally:
            process.kill()
            os.close(outside)
        return process.wait(), output.decode()

    return run
