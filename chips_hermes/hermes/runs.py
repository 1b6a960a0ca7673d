"""Starts, answers, steers and stops runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from chips_hermes.base.net import segment
from chips_hermes.base.wire import encode
from chips_hermes.hermes.client import Away, Client, Refused
from chips_hermes.hermes.events import ENDINGS, Asked

# Hermes keeps an idempotency key for 24 hours.
REPEATABLE_FOR = 23 * 3600
_SESSION_KEY = "X-Hermes-Session-Key"


@dataclass(frozen=True)
class Abilities:
    """What a gateway can do, by its own word and never by its version."""

    remembers: bool  # Loads a session's history itself.
    repeats_safely: bool  # Runs once for a repeated Idempotency-Key, even across its restart.
    steers: bool
    keeps_runs: bool = False  # A run outlives its gateway, and holds up its session's next.

    @property
    def takes_author(self) -> bool:
        """It has no flag. A release that loads history either takes it or ignores it."""
        return self.remembers

    @classmethod
    def of(cls, features: Mapping[str, object]) -> "Abilities":
        # Loading history has no flag of its own; it came together with idempotency.
        keys = features.get("runs_idempotency")
        details = keys if isinstance(keys, dict) else {}
        return cls(
            remembers=bool(keys),
            repeats_safely=bool(details.get("supported") and details.get("durable")),
            steers=bool(features.get("run_steer")),
            keeps_runs=bool(features.get("run_unknown_resolution")),
        )


def takes_session_key(features: Mapping[str, object]) -> bool:
    """Say whether a run may bring the key by which a memory provider keeps chats apart."""
    return features.get("session_key_header") == _SESSION_KEY


def path(run: str, route: str = "") -> str:
    return f"/v1/runs/{segment(run)}{route}"


async def start(
    client: Client,
    body: Mapping[str, Any],
    key: str | None,
    session_key: str | None = None,
    *,
    is_repeat: bool = False,
) -> str:
    """Ask for a run. A repeat under `key` needs the same body, `session_key` and API key.

    Hermes keeps idempotency keys apart for each API key, so a repeat never takes up a new one.
    """
    given = {"Content-Type": "application/json", "Idempotency-Key": key, _SESSION_KEY: session_key}
    headers = {name: value for name, value in given.items() if value}
    request = {"content": encode(body), "headers": headers, **({"auth": None} if is_repeat else {})}
    run = (await client.call("POST", "/v1/runs", **request)).get("run_id")
    if not isinstance(run, str) or not run:
        raise Away(f"{client.name} did not name the run that it was asked for.")
    return run


async def status(client: Client, run: str) -> dict[str, Any]:
    """Raises Refused, with 404, for a run that Hermes does not know."""
    found = await client.call("GET", path(run))
    if not isinstance(found.get("status"), str):
        raise Away(f"{client.name} described a run without its status.")
    return found | {"status": "failed"} if found["status"] == "rejected" else found


async def stop(client: Client, run: str) -> None:
    await _post(client, path(run, "/stop"), {})


async def resolve(client: Client, run: str, status: Mapping[str, Any]) -> None:
    """Write off a run whose status is `unknown`, so that its session goes on. It is not rerun."""
    body = {name: status.get(name) for name in ("admission_id", "execution_generation")}
    await client.call("POST", path(run, "/resolve-unknown"), json=body)


async def release(client: Client, run: str) -> bool:
    """Bring a run that nobody follows towards its end. True once it holds up no other."""
    try:
        found = await status(client, run)
    except Refused as refusal:
        if refusal.status != 404:
            raise
        return True
    if found["status"] == "unknown":
        await resolve(client, run, found)
    elif found["status"] not in ENDINGS:
        await stop(client, run)
        return False
    return True


async def steer(client: Client, run: str, words: str) -> bool:
    return await _post(client, path(run, "/steer"), {"input": words})


async def answer(
    client: Client,
    run: str,
    choice: str,
    request_id: str | None,
    *,
    every: bool = False,
    generation: int | None = None,
) -> bool:
    """False if nothing was waiting. Without `request_id` the answer goes to the oldest ask."""
    body: dict[str, object] = {"choice": choice}
    if request_id:
        body["request_id"] = request_id
    if generation is not None:  # Then Hermes refuses any further field.
        body["execution_generation"] = generation
    elif every:
        body["all"] = True
    return await _post(client, path(run, "/approval"), body)


async def clarify(client: Client, run: str, prompt: str, generation: int, words: str) -> bool:
    """Answer a question, or with no words skip it. False if it was no longer waiting."""
    body = {"request_id": prompt, "execution_generation": generation, "answer": words}
    return await _post(client, path(run, "/clarify"), body)


def open_prompts(status: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Give the asks and questions that a status lists, by id, each as the event that raises it."""
    listed = status.get("pending_controls")
    return {
        prompt["prompt_id"]: prompt | {"event": f"{prompt['kind']}.request"}
        for prompt in (listed if isinstance(listed, list) else [])
        if isinstance(prompt, dict)
        and isinstance(prompt.get("prompt_id"), str)
        and prompt.get("kind") in ("approval", "clarify")
    }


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
        answered = await client.call("POST", route, json=body)
    except Refused as refusal:
        if refusal.status not in (404, 405, 409):
            raise
        return False
    return answered.get("status") != "already_resolved"
