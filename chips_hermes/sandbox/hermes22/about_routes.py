"""The routes on which a gateway describes itself."""

import os
from collections.abc import Callable

from aiohttp import web

from chips_hermes.sandbox.hermes22.replies import Json, profile_of
from chips_hermes.sandbox.hermes22.state import Settings, State

OTHER_MODEL = "scripted-large"
_HEALTH = {"status": "ok", "platform": "hermes-agent", "version": "0.22.2"}
# Only what the stand-in serves.
_FEATURES = (
    "run_submission run_status run_events_sse run_stop run_steer run_approval_response "
    "tool_progress_events approval_events session_resources model_options session_fork "
    "reasoning_streaming skills_api"
)


def table(state: State, prefix: str) -> list[web.RouteDef]:
    def route(path: str, describe: Callable[[str], Json]) -> web.RouteDef:
        async def handle(request: web.Request) -> web.Response:
            profile = profile_of(request)
            return web.json_response(describe("hermes-agent" if profile == "default" else profile))

        return web.get(prefix + path, handle)

    return [
        route("/health", lambda _: dict(_HEALTH)),
        route("/health/detailed", lambda _: _details()),
        route(
            "/v1/models", lambda name: {"object": "list", "data": [{"id": name, "object": "model"}]}
        ),
        route("/v1/capabilities", lambda name: _capabilities(name, state.settings)),
        route("/api/model/options", lambda _: _options(state.home.config["model"]["default"])),
        route("/api/jobs", lambda _: {"jobs": []}),
        route("/v1/skills", lambda _: {"object": "list", "data": state.settings.skills}),
    ]


def _details() -> Json:
    checks = {name: {"status": "ok"} for name in ("state_db", "config", "model", "disk", "gateway")}
    readiness = {"status": "ok", "checks": checks}
    return _HEALTH | {"readiness": readiness, "gateway_state": "running", "pid": os.getpid()}


def _capabilities(name: str, settings: Settings) -> Json:
    idempotency = {"supported": True, "durable": True, "retention_seconds": 86400}
    newer: Json = {"session_key_header": "X-Hermes-Session-Key"}
    if not settings.needs_history:
        newer["runs_idempotency"] = idempotency
    if settings.next_api:
        newer["run_unknown_resolution"] = True
    return {
        "object": "hermes.api_server.capabilities",
        "platform": "hermes-agent",
        "model": name,
        "auth": {"type": "bearer", "required": True},
        "features": dict.fromkeys(_FEATURES.split(), True) | newer,
    }


def _options(current: str) -> Json:
    models = [current, OTHER_MODEL]
    signed_out = {"slug": "nous", "name": "Nous Portal", "is_current": False, "models": []}
    custom = {"slug": "custom", "name": "Custom endpoint", "is_current": True, "models": models}
    abilities = {name: {"fast": False, "reasoning": True} for name in models}
    providers = [
        signed_out | {"total_models": 0, "authenticated": False, "capabilities": {}},
        custom | {"total_models": len(models), "authenticated": True, "capabilities": abilities},
    ]
    return {"providers": providers, "model": current, "provider": "custom"}
