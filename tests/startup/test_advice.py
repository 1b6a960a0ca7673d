"""Advice fits the state that the person is in, and a long wait shows that it goes on."""

import io
import sys
from dataclasses import replace
from pathlib import Path

import httpx
import pytest

from chips_hermes.base.status import State
from chips_hermes.cli import advice, parser
from chips_hermes.errors import HermesError, ServiceError
from chips_hermes.hermes import health
from chips_hermes.hermes.gateway import LocalGateway
from chips_hermes.hermes.profile import Profile
from chips_hermes.sandbox.waiting import until
from chips_hermes.startup import progress

URL = "http://127.0.0.1:1"


@pytest.fixture
def profile(tmp_path):
    return Profile("default", URL, URL, "k" * 32, ".env", tmp_path, tmp_path)


async def health_on(error, profile):
    def fail(_):
        raise error

    async with httpx.AsyncClient(transport=httpx.MockTransport(fail)) as http:
        return await health.check(http, profile)


@pytest.mark.parametrize("is_local", [True, False])
async def test_a_hermes_that_is_too_old_is_updated_from_here_only_if_it_is_here(profile, is_local):
    profile = profile if is_local else replace(profile, gateway_home=None)
    about = {"status": "ok", "platform": "hermes-agent", "data": []}
    with_no_features = httpx.MockTransport(lambda _: httpx.Response(200, json=about))
    async with httpx.AsyncClient(transport=with_no_features) as http:
        old = await health.check(http, profile)
    assert old.fix.endswith("hermes update") and ("chips-hermes" in old.fix) == is_local


async def test_a_frozen_gateway_is_to_be_restarted_even_where_the_bridge_starts_it(
    profile, tmp_path
):
    frozen = await health_on(httpx.ReadTimeout(""), profile)
    assert frozen.state is State.UNREACHABLE and frozen.fix.endswith("gateway restart")
    assert LocalGateway(profile, tmp_path).advised(frozen, managed=True) == frozen


@pytest.mark.parametrize("error", [httpx.ReadTimeout(""), httpx.ConnectError("")])
async def test_the_end_of_a_tunnel_is_not_for_the_gateway_command(profile, error):
    found = await health_on(error, replace(profile, home=None, gateway_home=None))
    assert found.fix and "chips-hermes" not in found.fix


async def test_nobody_is_told_to_start_a_gateway_that_the_bridge_starts(profile, tmp_path):
    down, gateway = (
        await health_on(httpx.ConnectError(""), profile),
        LocalGateway(profile, tmp_path),
    )
    assert gateway.advised(down, managed=False).fix == "Start it: chips-hermes gateway start"
    assert gateway.advised(down, managed=True).fix == "The bridge is starting it."
    gateway.trouble = HermesError("The port is taken.", "Free it.")
    assert gateway.advised(down, managed=True).fix.endswith("it. The port is taken. Free it.")
    await gateway.stop()
    assert gateway.advised(down, managed=True).fix.endswith("left down. " + down.fix)


def test_advice_names_the_config_that_was_given(tmp_path):
    config, said = tmp_path / "other.json", "Run: chips-hermes setup --yes"
    assert advice.for_config(said, None) == said
    words = advice.for_config(said, config).split()[2:]
    assert parser.parse(words) == ("setup.run", {"config_path": config, "yes": True, "undo": False})
    for other in ("chips-hermes status --config x", "/bin/chips-hermes keep", "chips-hermes was"):
        assert advice.for_config(other, Path("other.json")) == other


@pytest.mark.parametrize(("trouble", "verb"), [(None, "keep"), (ServiceError("None."), "start")])
def test_how_to_start_depends_on_the_key_and_the_machine(paths, monkeypatch, trouble, verb):
    monkeypatch.setattr(advice, "no_login_service", lambda: trouble)
    assert f"chips-hermes {verb} LINK" in advice.how_to_start(paths)
    paths.state.mkdir(parents=True)
    paths.key.touch()
    assert advice.how_to_start(paths) == f"Start it: chips-hermes {verb}"


@pytest.mark.parametrize("at_terminal", [True, False])
async def test_a_long_wait_is_counted_and_a_short_one_is_silent(monkeypatch, at_terminal):
    stream = io.StringIO()
    stream.isatty = lambda: at_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "QUIET_FOR", 3600)
    with progress.waiting("Resting"):
        pass
    assert stream.getvalue() == ""

    for name in ("QUIET_FOR", "REDRAW_EVERY", "LINE_EVERY"):
        monkeypatch.setattr(progress, name, 0.01)
    with progress.waiting("Resting"):
        await until(lambda: stream.getvalue().count("Resting... ") > 1, "two counts")
    said = stream.getvalue()
    assert (said.endswith("\r\x1b[K"), "\n" in said) == (at_terminal, not at_terminal)
