"""Asks a gateway whether it can take a profile's turns, and says what to do when it cannot."""

import asyncio
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urlsplit

import httpx

from chips_hermes.base.status import State
from chips_hermes.hermes import advice, settings
from chips_hermes.hermes.profile import Profile

DEADLINE = 10.0
_LARGEST_REPLY = 1024 * 1024
# Hermes calls a disk degraded at 90% full, when a large one still has room for years.
_ENOUGH_DISK = 500 * 1024 * 1024
_NO_SUCH_PROFILE = "chips-hermes-no-such-profile"
_NOT_READY = {
    "model": ("no model is set", "Choose one: hermes model"),
    "config": ("its config.yaml is not valid", "Correct it, then run: hermes config check"),
    "state_db": ("its database cannot be read", "Run: hermes doctor"),
    "disk": ("its disk is nearly full", "Free some space on it."),
    "gateway": ("its gateway is starting or stopping", ""),
}


@dataclass(frozen=True)
class Health:
    state: State
    reason: str = ""
    fix: str = ""
    version: str | None = None
    pid: int | None = None
    features: Mapping[str, object] = field(default_factory=dict)
    needs_own_key: bool = False  # The profile has none, and this gateway serves it with no other.
    is_stuck: bool = False  # It is unreachable though it holds its port, so it needs no starting.

    @property
    def usable(self) -> bool:
        """It answers for this profile and takes the key, even if it says it is not ready."""
        return self.state in (State.OK, State.DEGRADED)


async def check(http: httpx.AsyncClient, profile: Profile) -> Health:
    """Never raises, and takes `DEADLINE` seconds at most."""
    try:
        async with asyncio.timeout(DEADLINE):
            return await _examine(http, profile)
    except (TimeoutError, httpx.TimeoutException):
        return stuck(profile, "did not answer in time")
    except httpx.DecodingError:
        return _stranger(profile)
    except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            return Health(
                State.BROKEN,
                f"The certificate of Hermes at {_address(profile)} is not trusted.",
                "Renew it, or name its authority's file in SSL_CERT_FILE.",
            )
        if "illegal status line" in str(error):
            return _stranger(profile)
        reason = f"Hermes at {_address(profile)} is not answering."
        return Health(State.UNREACHABLE, reason, advice.when_down(profile))


async def _examine(http: httpx.AsyncClient, profile: Profile) -> Health:
    # The key is held back until whatever is on the port has said that it is Hermes.
    status, hello = await _get(http, f"{profile.gateway}/health", with_key=False)
    if status in (401, 403):
        # A proxy in front of the gateway may want the key on every route.
        status, hello = await _get(http, f"{profile.gateway}/health")
    if status >= 500 or status == 429:
        return stuck(profile, f"answers with error {status}")
    if hello.get("platform") != "hermes-agent":
        return _stranger(profile)
    version = hello.get("version")
    health = await _examine_profile(http, profile)
    return replace(health, version=version if isinstance(version, str) else None)


async def _examine_profile(http: httpx.AsyncClient, profile: Profile) -> Health:
    shares_gateway = profile.url != profile.gateway
    status, models = await _get(http, f"{profile.url}/v1/models")
    lacks_key = status != 200 and shares_gateway and _lacks_own_key(profile)
    if status in (401, 403):
        if lacks_key and (await _get(http, f"{profile.gateway}/v1/models"))[0] == 200:
            return _needs_own_key(profile, State.BAD_KEY)
        return Health(
            State.BAD_KEY,
            f"Hermes at {_address(profile)} refused the key from {profile.key_source}.",
            advice.when_key_refused(profile),
        )
    if status == 404 and shares_gateway:
        return _needs_own_key(profile, State.NOT_SERVED) if lacks_key else _unknown(profile)
    if status != 200:
        return stuck(profile, f"answers with error {status}")
    if shares_gateway and not await _really_served(http, profile, models):
        return Health(
            State.NOT_SERVED,
            f'Hermes at {_address(profile)} does not serve the profile "{profile.name}": '
            "its default profile would answer instead.",
            _how_to_serve(profile),
        )

    status, capabilities = await _get(http, f"{profile.url}/v1/capabilities")
    if status not in (200, 404):
        return stuck(profile, f"answers with error {status}")
    features = _mapping(capabilities.get("features"))
    if not features.get("run_submission"):
        return Health(
            State.BROKEN,
            f"Hermes at {_address(profile)} has no runs API. It must be 0.19 or later.",
            advice.when_old(profile),
        )

    _, details = await _get(http, f"{profile.url}/health/detailed")
    pid = details.get("pid")
    health = Health(State.OK, pid=pid if isinstance(pid, int) else None, features=features)
    if lacking := _not_ready(details):
        cause, fix = _NOT_READY.get(lacking, (f"its {lacking} check fails", "Run: hermes doctor"))
        reason = f"Hermes at {_address(profile)} is not ready: {cause}."
        return replace(
            health, state=State.DEGRADED, reason=reason, fix=fix or advice.when_stuck(profile)
        )
    return health


def _lacks_own_key(profile: Profile) -> bool:
    home = profile.home
    return home is not None and home.is_dir() and not settings.has_own_key(home)


def _how_to_serve(profile: Profile) -> str:
    if profile.gateway_home is None:
        return (
            "Set gateway.multiplex_profiles to true in its config.yaml and restart the gateway, "
            'or give the agent the "url" of a gateway of its own.'
        )
    if settings.multiplexes(profile.gateway_home):
        return f"It reads its settings as it starts. Run: {advice.restart_command(profile)}"
    return "To turn on gateway.multiplex_profiles, run on the bridge's machine: chips-hermes setup"


def _needs_own_key(profile: Profile, state: State) -> Health:
    return Health(
        state,
        f'Hermes at {_address(profile)} serves the profile "{profile.name}" only once that has '
        "a key of its own, and it has none.",
        "Give it one: chips-hermes setup",
        needs_own_key=True,
    )


def _unknown(profile: Profile) -> Health:
    if profile.home is None or not profile.home.is_dir():
        return Health(
            State.NOT_SERVED,
            f'Hermes at {_address(profile)} has no profile "{profile.name}".',
            f"Correct the name in the config, or make it: hermes profile create {profile.name}",
        )
    return Health(
        State.NOT_SERVED,
        f'Hermes at {_address(profile)} does not serve the profile "{profile.name}".',
        _how_to_serve(profile),
    )


async def _really_served(
    http: httpx.AsyncClient, profile: Profile, models: Mapping[str, Any]
) -> bool:
    """With multiplexing off, 0.19 lets its default profile answer to any /p/<name>."""
    listed = models.get("data")
    if isinstance(listed, list) and listed and _mapping(listed[0]).get("id") == profile.name:
        return True
    # A profile may go by another model name, so see whether this gateway tells names apart.
    status, _ = await _get(http, f"{profile.gateway}/p/{_NO_SUCH_PROFILE}/v1/models")
    return status != 200


def _not_ready(details: Mapping[str, Any]) -> str | None:
    for name, found in _mapping(_mapping(details.get("readiness")).get("checks")).items():
        free = _mapping(found).get("free_bytes")
        roomy = name == "disk" and isinstance(free, int) and free >= _ENOUGH_DISK
        if _mapping(found).get("status", "ok") != "ok" and not roomy:
            return " ".join(name.split())[:40]
    return None


async def _get(
    http: httpx.AsyncClient, url: str, *, with_key: bool = True
) -> tuple[int, Mapping[str, Any]]:
    request = http.build_request("GET", url)
    if not with_key:
        request.headers.pop("Authorization", None)
    response = await http.send(request, stream=True)
    try:
        body = bytearray()
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > _LARGEST_REPLY:
                return response.status_code, {}
    finally:
        await response.aclose()
    try:
        return response.status_code, _mapping(json.loads(body))
    except (ValueError, RecursionError):
        return response.status_code, {}


def _mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


def _address(profile: Profile) -> str:
    return urlsplit(profile.gateway).netloc


def stuck(profile: Profile, how: str) -> Health:
    reason = f"Hermes at {_address(profile)} {how}."
    return Health(State.UNREACHABLE, reason, advice.when_stuck(profile), is_stuck=True)


def _stranger(profile: Profile) -> Health:
    return Health(
        State.BROKEN,
        f"What answers at {_address(profile)} is not Hermes.",
        'Correct "url" in the config, or give Hermes a free API_SERVER_PORT in its .env.',
    )
