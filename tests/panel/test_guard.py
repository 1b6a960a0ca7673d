"""Walks every route, so that one which is added later is held to the same guard."""

import re

import pytest
from fastapi import APIRouter

from chips_hermes.chips import keys
from chips_hermes.chips.credentials import Credentials
from chips_hermes.panel import routes
from chips_hermes.panel.app import STATIC
from chips_hermes.panel.guard import LARGEST_REQUEST
from tests.panel.client import PORT, panel_client

SESSION = ("POST", "/api/session")


@pytest.fixture
def api_routes(panel):
    described = [
        (method.upper(), re.sub(r"{[^}]*}", "x", path))
        for path, methods in panel.app.openapi()["paths"].items()
        for method in methods
    ]
    assert {SESSION, ("GET", "/api/status")} <= set(described)
    return [*described, ("GET", "/api/openapi.json"), ("GET", "/api/none"), ("GET", SESSION[1])]


@pytest.fixture
def all_routes(api_routes):
    asset = next((STATIC / "assets").glob("*.js")).name
    return [*api_routes, ("GET", "/"), ("GET", "/record/x"), ("GET", f"/assets/{asset}")]


@pytest.fixture
async def with_test_routes(paths, monkeypatch):
    """A panel with two more routes: one repeats what it is given, and one fails with it."""
    router = APIRouter()

    @router.post("/echo")
    async def echo(given: dict[str, list[str]]) -> dict[str, list[str]]:
        return given

    @router.post("/fail")
    async def fail(given: dict[str, list[str]]) -> None:
        raise RuntimeError(str(given))

    monkeypatch.setattr(routes, "routers", lambda: [router])
    async with panel_client(paths) as client:
        yield client


def check_headers(reply):
    policy = reply.headers["content-security-policy"]
    assert {"frame-ancestors 'none'", "default-src 'none'"} <= set(policy.split("; "))
    assert "unsafe" not in policy
    assert reply.headers["x-content-type-options"] == "nosniff"
    assert not [name for name in reply.headers if name.startswith(("access-control", "set-cookie"))]


def test_every_route_is_under_api_and_described(panel):
    described = panel.app.openapi()["paths"]
    assert all(path.startswith("/api/") for path in described)
    operations = sum(len(methods) for methods in described.values())
    declared = [route for router in routes.routers() for route in router.routes]
    assert all(getattr(route, "include_in_schema", True) for route in declared)
    assert operations > len(declared) > 0


@pytest.mark.parametrize("given", [None, "", "Bearer", "Bearer wrong", "Bearer é", "Basic {token}"])
async def test_no_route_answers_without_the_token(panel, api_routes, given):
    token = panel.headers.pop("Authorization").split()[1]
    headers = {} if given is None else {"Authorization": given.format(token=token).encode()}
    for method, path in set(api_routes) - {SESSION}:
        reply = await panel.request(method, path, headers=headers, params={"token": token})
        assert (reply.status_code, reply.json()["code"]) == (401, "signed_out"), path
        check_headers(reply)


async def test_the_code_is_no_token(paths):
    async with panel_client(paths, signed_in=False) as panel:
        reply = await panel.get("/api/status", headers={"Authorization": f"Bearer {panel.code}"})
        assert reply.status_code == 401


@pytest.mark.parametrize(
    "foreign",
    [
        {"Host": f"example.invalid:{PORT}"},
        {"Host": f"127.0.0.1:{PORT + 1}"},
        {"Host": "127.0.0.1"},
        {"Origin": "http://example.invalid"},
        {"Origin": f"http://127.0.0.1:{PORT + 1}"},
        {"Origin": f"https://127.0.0.1:{PORT}"},
        {"Origin": "null"},
        {"Origin": ""},
    ],
)
async def test_no_route_answers_a_foreign_host_or_origin(panel, all_routes, foreign):
    for method, path in all_routes:
        for asked in (method, "OPTIONS"):
            reply = await panel.request(asked, path, headers=foreign)
            assert reply.status_code == 403, path
            check_headers(reply)


async def test_every_page_and_query_answers_its_own_origin_and_none(panel, all_routes):
    for path in (path for method, path in all_routes if method == "GET"):
        reply = await panel.get(path, headers={"Origin": f"http://127.0.0.1:{PORT}"})
        assert reply.status_code not in (401, 403, 500), path
        check_headers(reply)
    assert (await panel.get("/api/status")).json()["state"] == "stopped"
    assert (await panel.get("/api/openapi.json")).json()["paths"]
    assert (await panel.get("/api/none")).status_code == 404


async def test_a_code_works_once_and_a_wrong_one_does_not_spend_it(paths):
    async with panel_client(paths, signed_in=False) as panel:
        codes = ["wrong", "é", "", panel.code, panel.code]
        replies = [await panel.post(SESSION[1], json={"code": code}) for code in codes]
        assert [reply.status_code for reply in replies] == [401, 401, 401, 200, 401]
        assert list(replies[3].json()) == ["token"]
        check_headers(replies[3])


@pytest.mark.parametrize("body", [b"{", b"[]", b'{"code": ["a secret"]}', b"\xff", b"[" * 100_000])
async def test_a_bad_body_is_refused_without_being_repeated(panel, body):
    reply = await panel.post(SESSION[1], content=body, headers={"Content-Type": "application/json"})
    assert (reply.status_code // 100, reply.json()["code"]) == (4, "bad_request")
    assert "a secret" not in reply.text


async def test_a_request_past_the_limit_or_of_unknown_length_is_refused(panel):
    async def pieces():
        yield b"{}"

    for content in (b" " * (LARGEST_REQUEST + 1), pieces()):
        assert (await panel.post(SESSION[1], content=content)).status_code == 413


async def test_no_file_beside_the_build_is_served(panel):
    for path in ("/assets/%2e%2e/%2e%2e/app.py", "/%2e%2e/app.py", "/assets/%00"):
        reply = await panel.get(path)
        assert reply.status_code != 500
        assert "def create_app" not in reply.text


async def test_keys_are_struck_from_replies_even_if_they_came_after_the_start(
    with_test_routes, paths, home, caplog
):
    panel = with_test_routes
    await panel.post("/api/echo", json={})
    secrets = ["chips_h_" + "a1" * 20, 'sk-"Ab3\\x9-of-the-model', "sk-Zx81-of-a-profile"]
    keys.save(paths.key, keys.Kept(Credentials("http://127.0.0.1:1", secrets[0])))
    profile = home / ".hermes" / "profiles" / "research"
    profile.mkdir(parents=True)
    (home / ".hermes" / ".env").write_text(f"OPENAI_API_KEY={secrets[1]}\n")
    (profile / ".env").write_text(f"OPENAI_API_KEY={secrets[2]}\n")

    failed = await panel.post("/api/fail", json={"said": [secrets[0], secrets[2]]})
    reply = await panel.post("/api/echo", json={secrets[0]: [f"It is {key}." for key in secrets]})

    assert reply.json() == {"[key]": ["It is [key]."] * 3}
    assert (failed.status_code, failed.json()["code"]) == (500, "fault")
    check_headers(failed)
    assert "RuntimeError" in caplog.text
    assert not any(key in caplog.text + failed.text for key in secrets)
