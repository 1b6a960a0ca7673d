"""From a config and a link to a Launch, against the stand-ins for Chips and Hermes 0.22."""

import asyncio
import json

import pytest

from chips_hermes.chips.join import CAPABILITIES, STILL_GOOD, Link
from chips_hermes.errors import BridgeError, JoinError, StateError
from chips_hermes.startup.prepare import prepare

pytestmark = pytest.mark.usefixtures("local_hermes")


async def start(link=None, purpose="start"):
    return await prepare(None, link, purpose=purpose)


async def test_a_link_gives_a_key_that_only_the_user_can_read(chips, paths, local_hermes):
    launch = await start(chips.link(["agents"]))
    given = launch.credentials
    assert (given.token, given.space_id) == (chips.harness.token, chips.home.id)
    assert (given.capabilities, given.joined_here) == (("agents",), True)
    assert [(each.name, each.profile.url) for each in launch.agents] == [
        ("Hermes", local_hermes.url)
    ]
    assert (paths.key.stat().st_mode & 0o777, paths.state.stat().st_mode & 0o777) == (0o600, 0o700)


async def test_no_link_the_same_link_and_a_dead_link_all_give_the_kept_key(chips):
    link, dead = chips.link(), chips.link()
    chips.join_of(dead).expire()
    first = await start(link)
    for again in (None, link, dead):
        assert (await start(again)).credentials == first.credentials
    assert len(chips.harnesses) == 1


async def test_a_new_link_replaces_a_key_even_a_damaged_one(chips, paths):
    await start(chips.link())
    paths.key.write_text("{")
    with pytest.raises(StateError, match=r"is damaged\. Get a new link"):
        await start()
    await start(chips.link())
    assert (await start()).credentials.token == chips.harnesses[1].token


@pytest.mark.parametrize(("act", "says"), [("expire", "has expired"), ("deny", "was withdrawn")])
async def test_a_dead_link_with_no_key_says_to_make_another(chips, act, says):
    link = chips.link()
    getattr(chips.join_of(link), act)()
    with pytest.raises(JoinError, match=f"{says}.*Make a new link") as raised:
        await start(link)
    assert STILL_GOOD not in str(raised.value)


@pytest.mark.parametrize("pasted", [" {}\n", "<{}>", '"{}"', "“{}”", "{}.", "{}/", "{}?from=card"])
def test_a_link_is_read_as_it_is_pasted(pasted):
    secret = "chips_j_" + "a-b_" * 8
    link = Link.parse(pasted.format(f"http://Chips.test:4431/j/{secret}"))
    assert link == Link("http://chips.test:4431", secret)


@pytest.mark.parametrize(
    "text", ["hello", "http://h:4431/j/chips_j_…", "http://h:99999/j/" + "a" * 30]
)
async def test_what_is_not_a_link_is_refused(text):
    with pytest.raises(JoinError, match="not a join link"):
        await start(text)


@pytest.mark.parametrize(
    ("config", "says"),
    [
        ({"agnets": []}, 'Write "agents"'),
        ({"folders": "/dev/null/agents"}, "/dev/null is not a folder"),
        ({"agents": [{}, {"profile": "nobody"}]}, 'nobody: Hermes at .* has no profile "nobody"'),
        ({"agents": [{"keyEnv": "WRONG_KEY"}]}, "refused the key from the variable WRONG_KEY"),
    ],
)
async def test_what_is_wrong_is_found_before_the_link_is_spent(
    chips, configure, monkeypatch, config, says
):
    monkeypatch.setenv("WRONG_KEY", "not-the-key")
    configure(config)
    with pytest.raises(BridgeError, match=f"{says}.* {STILL_GOOD}$"):
        await start(chips.link())
    assert chips.requests == []


async def test_a_chips_that_is_away_or_at_fault_leaves_the_link_good(chips):
    link = chips.link()
    await chips.go_away()
    with pytest.raises(JoinError, match=f"cannot be reached.* {STILL_GOOD}"):
        await start(link)
    await chips.come_back()
    chips.trouble.fail_requests("/v1/join/redeem")
    with pytest.raises(JoinError, match=f"error 500.* {STILL_GOOD}"):
        await start(link)
    assert (await start(link)).credentials.token == chips.harness.token


async def test_another_agent_being_down_does_not_stop_a_join(chips, configure, closed_url, caplog):
    configure({"agents": [{}, {"name": "Away", "url": closed_url}]})
    assert [agent.name for agent in (await start(chips.link())).agents] == ["Hermes", "Away"]
    assert "Away: Hermes at" in caplog.text


async def test_once_joined_it_starts_with_hermes_and_chips_down(chips, local_hermes):
    joined = await start(chips.link())
    await local_hermes.kill()
    await chips.go_away()
    assert await start() == joined


async def test_a_refused_key_stops_a_terminal_but_not_the_service(chips, monkeypatch):
    await start(chips.link())
    monkeypatch.setenv("API_SERVER_KEY", "not-the-key")
    with pytest.raises(BridgeError, match="refused the key"):
        await start()
    assert (await start(purpose="service")).agents[0].profile.key == "not-the-key"


@pytest.mark.parametrize("plugin", [False, True])
async def test_a_code_is_shown_and_asks_for_the_dial_only_with_the_plugin(
    chips, local_hermes, monkeypatch, capsys, plugin
):
    if plugin:
        (local_hermes.home / "plugins" / "chips").mkdir(parents=True)
        (local_hermes.home / "plugins" / "chips" / "plugin.yaml").touch()
    monkeypatch.setenv("CHIPS_URL", f"{chips.url}/")
    joining = asyncio.create_task(start())
    request = await chips.next_join_request()
    request.allow()
    assert (await joining).credentials.token == chips.harness.token
    assert request.code in capsys.readouterr().out
    assert request.asked["wants"] == [*CAPABILITIES, *["autonomy"] * plugin]


@pytest.mark.parametrize(("act", "says"), [("deny", "was not allowed"), ("expire", "Nobody")])
async def test_a_code_that_is_not_allowed_says_so(chips, monkeypatch, act, says):
    monkeypatch.setenv("CHIPS_URL", chips.url)
    joining = asyncio.create_task(start())
    getattr(await chips.next_join_request(), act)()
    with pytest.raises(JoinError, match=says):
        await joining


async def test_the_service_never_joins(chips, monkeypatch):
    monkeypatch.setenv("CHIPS_URL", chips.url)
    monkeypatch.setenv("CHIPS_JOIN_LINK", chips.link())
    with pytest.raises(JoinError, match="has not joined") as raised:
        await start(purpose="service")
    assert chips.requests == []
    assert raised.value.fix.startswith("Make a link")


async def test_a_token_from_the_environment_is_used_and_not_kept(chips, paths, monkeypatch):
    for name, value in chips.harness_env().items():
        monkeypatch.setenv(name, value)
    given = (await start()).credentials
    assert (given.token, given.joined_here) == (chips.harness.token, False)
    assert not paths.key.exists()
    monkeypatch.delenv("CHIPS_URL")
    with pytest.raises(BridgeError, match="CHIPS_URL is not"):
        await start()


async def test_the_steps_are_printed_for_chips_connect(chips, monkeypatch, capsys):
    await start(chips.link())
    assert capsys.readouterr().out == ""
    monkeypatch.setenv("CHIPS_STEPS", "json")
    await start(chips.link())
    lines = capsys.readouterr().out.splitlines()
    steps = [json.loads(line.removeprefix("chips-step ")) for line in lines]
    assert [each["step"] for each in steps] == ["checking", "checked", "joining"]
    assert steps[1]["detail"].startswith("Hermes 0.22")
