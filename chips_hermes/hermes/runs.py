"""Starts, answers, steers and stops runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from chips_hermes.base.net import segment
from chips_hermes.base.wire import encode
from chips_hermes.hermes.client import Away, Client, Refused
from chips_hermes.hermes.events import Asked

# Hermes keeps an idempotency key for 24 hours.
REPEATABLE_FOR = 23 * 3600


@dataclass(frozen=True)
class Abilities:
    """What a gateway can do, by its own word and never by its version."""

    remembers: bool  # Loads a session's history itself.
    repeats_safely: bool  # Runs once for a repeated Idempotency-Key, even across its restart.
    steers: bool

    @classmethod
    def of(cls, features: Mapping[str, object]) -> "Abilities":
        # Loading history has no flag of its own; it came together with idempotency.
        keys = features.get("runs_idempotency")
        details = keys if isinstance(keys, dict) else {}
        return cls(
            remembers=bool(keys),
            repeats_safely=bool(details.get("supported") and details.get("durable")),
            steers=bool(features.get("run_steer")),
        )


def path(run: str, route: str = "") -> str:
    return f"/v1/runs/{segment(run)}{route}"


async def start(client: Client, body: Mapping[str, Any], key: str | None) -> str:
    headers = {"Content-Type": "application/json"} | ({"Idempotency-Key": key} if key else {})
    content = encode(body)
    run = (await client.call("POST", "/v1/runs", content=content, headers=headers)).get("run_id")
    if not isinstance(run, str) or not run:
        raise Away(f"{client.name} did not name the run that it was asked for.")
    return run


async def status(client: Client, run: str) -> dict[str, Any]:
    """Raises Refused, with 404, for a run that Hermes does not know."""
    found = await client.call("GET", path(run))
    if not isinstance(found.get("status"), str):
        raise Away(f"{client.name} described a run without its status.")
    return found


async def stop(client: Client, run: str) -> None:
    await _post(client, path(run, "/stop"), {})


async def steer(client: Client, run: str, words: str) -> bool:
    return await _post(client, path(run, "/steer"), {"input": words})


async def answer(
    client: Client, run: str, choice: str, request_id: str | None, *, every: bool = False
) -> bool:
    """False if nothing was waiting. Without `request_id` the answer goes to the oldest ask."""
    body: dict[str, object] = {"choice": choice}
    if request_id:
        body["request_id"] = request_id
    if every:
        body["all"] = True
    return await _post(client, path(run, "/approval"), body)


def waiting_since(status: Mapping[str, Any]) -> float | None:
    """When the newest ask was raised, if nothing has happened since.

    `status` alone does not tell: on 0.19 it stays `waiting_for_approval` after an ask times out.
    """
    stamp = status.get("updated_at")
    waiting = status.get("status") == "waiting_for_approval"
    fresh = status.get("last_event") == "approval.request"
    return stamp if waiting and fresh and isinstance(stamp, int | float) else None


def named_ask(status: Mapping[str, Any]) -> Asked | None:
    ask = status.get("approval")
    waiting = status.get("status") == "waiting_for_approval"
    return Asked.model_validate(ask) if waiting and isinstance(ask, dict) else None


async def newest_ask(client: Client, run: str) -> float | None:
    try:
        return waiting_since(await status(client, run))
    except Refused:
        return None


async def _post(client: Client, route: str, body: Mapping[str, object]) -> bool:
    try:
        await client.call("POST", route, json=body)
    except Refused as refusal:
        if refusal.status not in (404, 405, 409):
            raise
        return False
    return True
