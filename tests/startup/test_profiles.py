"""Where each agent's Hermes is, whether it answers, and the agent's key in Chips."""

from dataclasses import replace

import httpx
import pytest
import respx

from chips_hermes.base.status import State
from chips_hermes.config import Agent, Config
from chips_hermes.errors import BridgeError
from chips_hermes.hermes.profile import Profile
from chips_hermes.startup import agent_keys
from chips_hermes.startup.profiles import ApiServerOff, candidates, settle

FAR = Profile("default", "http://far.test", "http://far.test", "k" * 32, "a test", None, None)
HEALTHY = {
    "/health": {"platform": "hermes-agent", "version": "9"},
    "/v1/models": {},
    "/v1/capabilities": {"features": {"run_submission": True}},
    "/health/detailed": {},
}


@pytest.fixture
def own(home):
    folder = home / ".hermes"
    (folder / "profiles" / "work").mkdir(parents=True)
    (folder / ".env").write_text("API_SERVER_KEY=main-key\nAPI_SERVER_PORT=9000\nOTHER=other-key")
    (folder / "profiles/work/.env").write_text("API_SERVER_KEY=work-key\nAPI_SERVER_PORT=9001")
    return folder


def found(config=None, **agent):
    return candidates(Config.model_validate(config or {}), Agent.model_validate(agent))


@pytest.mark.parametrize(
    ("agent", "url", "keys", "files"),
    [
        ({}, "127.0.0.1:9000", ["main-key"], "."),
        ({"profile": "work"}, "127.0.0.1:9000/p/work", ["work-key", "main-key"], "profiles/work"),
        ({"url": "127.0.0.1:9001"}, "127.0.0.1:9001", ["work-key"], "profiles/work"),
        ({"url": "http://far.test", "keyEnv": "OTHER"}, "far.test", ["other-key"], None),
    ],
)
def test_each_kind_of_agent_has_its_own_address_key_and_files(own, agent, url, keys, files):
    choices = found(**agent)
    assert {each.url for each in choices} == {f"http://{url}"}
    assert [each.key for each in choices] == keys
    assert choices[0].home == (files and own / files)


def test_another_machines_gateway_with_no_key_calls_for_key_env():
    with pytest.raises(BridgeError, match=r'no key for the agent "Far".*keyEnv'):
        found(name="Far", url="http://far.test")


def test_a_key_in_the_shell_wins_unless_it_is_the_cards_placeholder(own, monkeypatch):
    monkeypatch.setenv("API_SERVER_KEY", "…")
    assert found()[0].key == "main-key"
    monkeypatch.setenv("API_SERVER_KEY", " shell-key\n")
    assert found()[0].key == "shell-key"


def test_the_key_and_port_may_be_in_config_yaml(own):
    (own / ".env").unlink()
    (own / "config.yaml").write_text("platforms: {api_server: {extra: {key: abc, port: 9002}}}")
    assert (found()[0].url, found()[0].key) == ("http://127.0.0.1:9002", "abc")


def test_a_key_under_gateway_api_server_is_found(own):
    (own / ".env").unlink()
    key = "k" * 32
    server = f"{{enabled: true, key: {key}, port: 9002}}"
    (own / "config.yaml").write_text(f"gateway: {{api_server: {server}}}")
    assert [(each.url, each.key, each.key_source) for each in found()] == [
        ("http://127.0.0.1:9002", key, "~/.hermes/config.yaml")
    ]


def test_a_config_yaml_that_hermes_cannot_read_leaves_the_key_in_the_env_file(own):
    (own / "config.yaml").write_text("api_server: [")
    assert [(each.url, each.key) for each in found()] == [("http://127.0.0.1:9000", "main-key")]


@pytest.mark.parametrize("read_by_all", [False, True])
async def test_where_releases_read_two_ports_and_keys_the_gateway_decides(
    hermes22, closed_url, read_by_all
):
    live = f"{{key: {hermes22.key}, port: {hermes22.port}}}"
    dead = f"{{key: {'d' * 32}, port: {closed_url.rpartition(':')[2]}}}"
    narrow, broad = (live, dead) if read_by_all else (dead, live)
    (hermes22.home / ".env").unlink()
    (hermes22.home / "config.yaml").write_text(
        f"platforms: {{api_server: {{enabled: true, extra: {narrow}}}}}\n"
        f"gateway: {{api_server: {{extra: {broad}}}}}\n"
    )
    profile, health = await settle(found({"hermesHome": str(hermes22.home)}))
    assert (profile.url, profile.key, health.state) == (hermes22.url, hermes22.key, State.OK)


@pytest.mark.parametrize(
    ("env", "is_known", "fix"),
    [
        ("", True, "chips-hermes setup"),
        ("API_SERVER_KEY=tiny", True, "chips-hermes setup"),
        ("", False, "chips-hermes setup"),
        (f"API_SERVER_KEY={'w' * 32}", False, "chips-hermes gateway restart"),
        (f"API_SERVER_KEY={'w' * 32}", True, "Correct the key"),
    ],
)
async def test_a_profile_that_exists_but_is_not_served_gets_the_advice_that_works(
    hermes22, env, is_known, fix
):
    (hermes22.profile_home("research") / ".env").write_text(env)
    if not is_known:
        del hermes22.keys["research"]
    _, health = await settle(found({"hermesHome": str(hermes22.home)}, profile="research"))
    assert fix in health.fix


@pytest.mark.parametrize(("host", "url"), [("0.0.0.0", "127.0.0.1"), ("::", "[::1]")])
def test_a_gateway_that_listens_everywhere_is_reached_on_loopback(own, host, url):
    (own / ".env").write_text(f"API_SERVER_KEY=k\nAPI_SERVER_PORT=9000\nAPI_SERVER_HOST={host}")
    assert found()[0].url == f"http://{url}:9000"


@pytest.mark.parametrize(
    ("env", "agent", "says"),
    [
        ("API_SERVER_KEY=k\nAPI_SERVER_PORT=x", {}, r"PORT, from ~/.hermes/.env, is not a port"),
        ("OTHER=“k”", {"keyEnv": "OTHER"}, "no curly quotes"),
        ("API_SERVER_KEY=k", {"keyEnv": "UNSET"}, r"names UNSET, which is not set"),
    ],
)
def test_a_wrong_setting_is_named(own, env, agent, says):
    (own / ".env").write_text(env)
    with pytest.raises(BridgeError, match=says):
        found(**agent)


def test_a_home_with_no_key_calls_for_setup(own):
    (own / ".env").write_text("# API_SERVER_KEY=old")
    with pytest.raises(ApiServerOff, match="chips-hermes setup"):
        found()


async def test_a_shared_profile_gets_the_key_that_its_release_takes(any_hermes):
    choices = found({"hermesHome": str(any_hermes.home)}, profile="research")
    wrong = replace(choices[0], key="a-key-of-the-other-release")
    profile, health = await settle([wrong, *choices])
    assert (profile.key, health.state) == (any_hermes.keys["research"], State.OK)


async def test_a_profile_that_does_not_exist_is_not_served(any_hermes):
    _, health = await settle(found({"hermesHome": str(any_hermes.home)}, profile="nobody"))
    assert health.state == State.NOT_SERVED
    assert "hermes profile create nobody" in health.fix


async def test_a_profile_that_the_default_one_would_answer_for_is_not_served(make_hermes):
    hermes = await make_hermes(profiles=["research"], multiplex=False)
    if await hermes.supports("runs_idempotency"):
        pytest.skip("this Hermes never lets its default profile answer for another")
    _, health = await settle(found({"hermesHome": str(hermes.home)}, profile="research"))
    assert health.state == State.NOT_SERVED
    assert "default profile would answer instead" in health.reason


def readiness(**checks):
    return httpx.Response(200, json={"readiness": {"checks": checks}})


@pytest.mark.parametrize(
    ("route", "answer", "state", "says"),
    [
        ("/health", httpx.ConnectError("no"), State.UNREACHABLE, "is not answering"),
        ("/health", httpx.ReadTimeout("no"), State.UNREACHABLE, "in time"),
        ("/health", httpx.Response(502), State.UNREACHABLE, "error 502"),
        ("/health", httpx.Response(200, text="<html>"), State.BROKEN, "is not Hermes"),
        ("/v1/models", httpx.Response(401), State.BAD_KEY, "refused the key from a test"),
        ("/v1/capabilities", httpx.Response(404), State.BROKEN, "no runs API"),
        ("/health/detailed", readiness(model={"status": "bad"}), State.DEGRADED, "no model"),
        ("/health/detailed", readiness(disk={"status": "bad", "free_bytes": 2**40}), State.OK, ""),
    ],
)
async def test_each_way_that_a_gateway_fails_has_its_state(route, answer, state, says):
    with respx.mock(base_url=FAR.url, assert_all_called=False) as gateway:
        for path, body in HEALTHY.items():
            gateway.get(path).side_effect = [
                answer if path == route else httpx.Response(200, json=body)
            ]
        _, health = await settle([FAR])
        assert "authorization" not in gateway.calls[0].request.headers
    assert health.state == state
    assert says in health.reason


def named(*names):
    return [Agent(name=name) for name in names]


def test_an_agents_key_is_the_node_bridges():
    agents = [Agent(), Agent(name="Ada  B. 2", profile="work")]
    assert agent_keys.assign(agents, {}) == ["hermes:default:hermes", "hermes:work:ada-b-2"]


def test_names_that_collapse_alike_keep_their_keys_as_others_come_and_go(paths):
    keys = {}
    for names in (["研究"], ["写作", "研究"], ["写作"], ["翻译", "研究", "写作"]):
        agent_keys.remember(paths, named(*names))
        now = agent_keys.assign(named(*names), agent_keys.recall(paths))
        for name, key in zip(names, now, strict=True):
            assert keys.setdefault(name, key) == key
    assert keys["研究"] == "hermes:default:-"
    assert len(set(keys.values())) == 3
