"""The routes under /v1/runs."""

import asyncio
import contextlib
import re
import time

from aiohttp import web

from chips_hermes.sandbox.hermes22 import admissions
from chips_hermes.sandbox.hermes22.agent import Agent, user_message
from chips_hermes.sandbox.hermes22.next_run import NextRun
from chips_hermes.sandbox.hermes22.replies import Json, Refusal, body_of, profile_of
from chips_hermes.sandbox.hermes22.run import CLOSED, Reader, Run
from chips_hermes.sandbox.hermes22.state import State

_CHOICES = ("always", "deny", "once", "session")


class RunRoutes:
    def __init__(self, state: State) -> None:
        self._state = state

    def table(self, prefix: str) -> list[web.RouteDef]:
        one = prefix + "/v1/runs/{run}"
        return [
            web.post(f"{prefix}/v1/runs", self._start),
            web.get(one, self._status),
            web.get(f"{one}/events", self._events),
            web.post(f"{one}/approval", self._approve),
            web.post(f"{one}/clarify", self._clarify),
            web.post(f"{one}/resolve-unknown", self._resolve),
            web.post(f"{one}/steer", self._steer),
            web.post(f"{one}/stop", self._stop),
        ]

    def _find(self, request: web.Request) -> Run:
        run = self._state.runs.get(request.match_info["run"])
        if run is None or run.profile != profile_of(request):
            raise _not_found(request)
        return run

    def _find_next(self, request: web.Request) -> NextRun:
        if isinstance(run := self._find(request), NextRun):
            return run
        raise web.HTTPNotFound

    async def _start(self, request: web.Request) -> web.Response:
        state, profile, body = self._state, profile_of(request), await body_of(request)
        key = request.headers.get("Idempotency-Key", "").strip()
        session_key = request.headers.get("X-Hermes-Session-Key", "").strip()
        _check(body, key, session_key)
        if earlier := state.idempotent.get((profile, key)):
            if (earlier.body, earlier.session_key) != (body, session_key):
                message = "Idempotency-Key was already used with a different request payload"
                raise Refusal(409, message, "idempotency_key_conflict")
            again = {"run_id": earlier.id, "status": earlier.state, "replayed": True}
            return web.json_response(again, status=202, headers={"Idempotency-Replayed": "true"})
        limit = state.settings.max_runs
        if limit is not None and len(state.live) >= limit:
            raise Refusal(429, f"Too many concurrent runs (max {limit})", "rate_limit_exceeded")
        run = (NextRun if state.settings.next_api else Run)(profile, body.get("session_id"), body)
        run.session_key, run.durable = session_key, bool(key) or isinstance(run, NextRun)
        state.runs[run.id] = run
        state.live.add(run)
        if isinstance(run, NextRun):
            run.postponed = state.faults.postponed_runs > 0
            admissions.admit(state, run)
            if run.postponed:  # Upstream lets go of the key of any request that it gives an error.
                state.faults.postponed_runs -= 1
                raise Refusal(503, "admission_queued", "admission_queued")
        else:
            run.task = asyncio.create_task(Agent(state, run).play())
        if key:
            state.idempotent[profile, key] = run
        if state.faults.unanswered_runs:
            state.faults.unanswered_runs -= 1
            await asyncio.Event().wait()
        if state.faults.cut_runs and request.transport:
            state.faults.cut_runs -= 1
            request.transport.abort()
        started = {"run_id": run.id, "status": "started", "replayed": False}
        return web.json_response(started, status=202)

    async def _status(self, request: web.Request) -> web.Response:
        return web.json_response(self._find(request).shown())

    async def _events(self, request: web.Request) -> web.StreamResponse:
        run, settings, faults = self._find(request), self._state.settings, self._state.faults
        if not run.readers and time.time() - run.status["created_at"] > settings.stream_lifetime:
            run.swept = True
        if run.swept or request.transport is None:
            raise _not_found(request)
        last = request.headers.get("Last-Event-ID") or request.query.get("last_seq") or ""
        reader = Reader(request.transport, stalled=faults.stall)
        run.attach(reader, int(last) if last.strip().isdecimal() else None)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        try:
            with contextlib.suppress(ConnectionError):
                await response.prepare(request)
                await self._pour(reader, response)
        finally:
            run.readers.discard(reader)
        return response

    async def _pour(self, reader: Reader, response: web.StreamResponse) -> None:
        left, frame = self._state.faults.drop_after, b""
        while frame != CLOSED:
            try:
                async with asyncio.timeout(self._state.settings.keepalive):
                    frame = await reader.frames.get()
            except TimeoutError:
                frame = b": keepalive\n\n"
            if reader.stalled:
                await asyncio.Event().wait()
            await response.write(frame)
            if left is not None:
                left -= frame.startswith(b"id:")
                if left <= 0:
                    reader.transport.close()
                    return

    async def _approve(self, request: web.Request) -> web.Response:
        run, body = self._find(request), await body_of(request)
        if isinstance(run, NextRun):
            return web.json_response(admissions.respond(run, "approval", body))
        choice, request_id = str(body.get("choice", "")).strip().lower(), body.get("request_id")
        if request_id is not None and not (isinstance(request_id, str) and request_id):
            raise Refusal(400, "Approval request_id is invalid.", "invalid_approval_request")
        if choice not in _CHOICES:
            message = f"Invalid approval choice; expected one of: {', '.join(_CHOICES)}"
            raise Refusal(400, message, "invalid_approval_choice")
        if run.ended:
            message = f"Run has no active approval session: {run.id}"
            raise Refusal(409, message, "approval_not_active")
        ask = run.asks.pop(request_id or next(iter(run.asks), ""), None)
        if ask is None or ask.done():
            raise Refusal(409, f"Run has no pending approval: {run.id}", "approval_not_pending")
        ask.set_result(choice)
        fields = {"choice": choice, "resolved": 1} | (
            {"request_id": request_id} if request_id else {}
        )
        run.set("running")
        run.emit("approval.responded", **fields)
        return web.json_response(
            {"object": "hermes.run.approval_response", "run_id": run.id} | fields
        )

    async def _clarify(self, request: web.Request) -> web.Response:
        run, body = self._find_next(request), await body_of(request)
        return web.json_response(admissions.respond(run, "clarify", body))

    async def _resolve(self, request: web.Request) -> web.Response:
        run, body = self._find_next(request), await body_of(request)
        return web.json_response(admissions.resolve(self._state, run, body))

    async def _steer(self, request: web.Request) -> web.Response:
        run = self._find(request)
        if {run.state, run.shown()["status"]} != {"running"}:
            message = f"Run is not currently accepting steer input: {run.id}"
            raise Refusal(409, message, "run_not_accepting_steer")
        if not (words := str((await body_of(request)).get("input") or "").strip()):
            raise Refusal(400, "Missing non-empty steer text.", "invalid_steer_input")
        run.steers.append(words)
        run.emit("run.steered", accepted=True)
        return web.json_response({"object": "hermes.run.steer", "run_id": run.id, "accepted": True})

    async def _stop(self, request: web.Request) -> web.Response:
        run = self._find(request)
        if isinstance(run, NextRun):
            return web.json_response(admissions.stop(self._state, run))
        if run.ended:
            return web.json_response(run.status)
        if run.task and run.state not in ("queued", "stopping"):
            run.task.cancel()
        run.set("stopping", last_event="run.stopping")
        return web.json_response({"run_id": run.id, "status": "stopping"})


def _not_found(request: web.Request) -> Refusal:
    return Refusal(404, f"Run not found: {request.match_info['run']}", "run_not_found")


def _check(body: Json, key: str, session_key: str) -> None:
    if len(session_key) > 256:
        raise Refusal(400, "Session key too long")
    if not isinstance(body.get("author") or {}, dict):
        raise Refusal(400, "author must be an object", "invalid_author")
    if not re.fullmatch(r"[!-~]{0,255}", key):
        message = "Idempotency-Key must be 1-255 visible ASCII characters"
        raise Refusal(400, message, "invalid_idempotency_key")
    if not body.get("input"):
        raise Refusal(400, "Missing 'input' field")
    if not user_message(body):
        raise Refusal(400, "No user message found in input")
    history = body.get("conversation_history") or []
    if not isinstance(history, list) or not all(
        isinstance(each, dict) and {"role", "content"} <= each.keys() for each in history
    ):
        raise Refusal(400, "conversation_history must hold 'role' and 'content' fields")
