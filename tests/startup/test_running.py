"""When the service tries again, and what a fault of the bridge's own leaves behind."""

import asyncio
from unittest.mock import AsyncMock, Mock

import pytest

from chips_hermes.base.net import http_client
from chips_hermes.base.status import State, Status
from chips_hermes.errors import BridgeError, ConfigError, Revoked, StateError
from chips_hermes.sandbox.waiting import until
from chips_hermes.startup import running


@pytest.fixture
async def service(paths, monkeypatch):
    """`service(error)` runs one that always fails so. Gives its tries and its looks at files."""
    monkeypatch.setattr(running, "LOOK_EVERY", 0.001)
    monkeypatch.setattr(running, "RETRY_EVERY", 0.002)
    monkeypatch.setattr(running.logfile, "to_file", Mock())
    tasks = []

    def start(error):
        tries, looks = AsyncMock(side_effect=error), Mock(wraps=running.stamps)
        monkeypatch.setattr(running, "prepare", tries)
        monkeypatch.setattr(running, "stamps", looks)
        tasks.append(asyncio.create_task(running.run_for_good(paths, paths.state / "env", Mock())))
        return tries, looks

    yield start
    tasks[0].cancel()
    await asyncio.wait(tasks)


async def test_a_revoked_key_is_tried_again_only_once_it_is_replaced(service, paths):
    tries, looks = service(Revoked("http://chips.test"))
    await until(lambda: looks.call_count > 50, "many looks")
    assert (tries.call_count, Status.read(paths.status).state) == (1, State.BAD_KEY)
    paths.key.write_text("another")
    await until(lambda: tries.call_count > 1, "another try")


async def test_other_trouble_is_tried_again_and_logged_once(service, paths, caplog):
    tries, _ = service(StateError("The disk is full.", "Free some."))
    await until(lambda: tries.call_count > 3, "several tries")
    assert caplog.messages == [Status.read(paths.status).reason] == ["The disk is full. Free some."]


def test_a_fault_of_its_own_is_one_sentence_with_the_traceback_in_the_log(paths, caplog):
    with pytest.raises(BridgeError, match=r"own \(KeyError\)"), running.failure_noted(paths):
        raise KeyError("oops")
    assert "KeyError: 'oops'" in caplog.text
    assert Status.read(paths.status).state == State.BROKEN


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("ALL_PROXY", "socks4://proxy.test:1"),
        ("HTTPS_PROXY", "http://proxy.test:port"),
        ("SSL_CERT_FILE", "/no"),
    ],
)
def test_a_network_variable_that_cannot_be_used_is_named(monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(ConfigError, match=variable):
        http_client("https://chips.test")
