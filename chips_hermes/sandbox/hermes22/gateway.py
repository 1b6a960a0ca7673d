"""The stand-in as a whole: its life, its keys, its record of requests, and faults on demand."""

import asyncio
import json
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

from aiohttp import web
from aiohttp.typedefs import Handler

from chips_hermes.sandbox.hermes22 import about_routes, admissions
from chips_hermes.sandbox.hermes22.next_run import NextRun
from chips_hermes.sandbox.hermes22.replies import Refusal, profile_of
from chips_hermes.sandbox.hermes22.run import Reader
from chips_hermes.sandbox.hermes22.run_routes import RunRoutes
from chips_hermes.sandbox.hermes22.session_routes import SessionRoutes
from chips_hermes.sandbox.hermes22.state import Faults, Received, Settings, State
from chips_hermes.sandbox.home import HermesHome
from chips_hermes.sandbox.loopback import HOST, LoopThread
from chips_hermes.sandbox.model import ScriptedModel
from chips_hermes.sandbox.waiting import PATIENCE, until

_LARGEST_BODY = 10_000_000


class Hermes22(HermesHome):
    """Of `config` it obeys `approvals.mode`, `approvals.timeout` and `model.default`."""

    def __init__(
        self,
        root: Path,
        model: ScriptedModel,
        config: Mapping[str, Any] | None = None,
        profiles: Sequence[str] = (),
        settings: Settings | None = None,
    ) -> None:
        super().__init__(root, model, config, profiles)
        self.settings = settings or Settings()
        approvals = self.config["approvals"]
        self.settings.approval_timeout = approvals.get("timeout", self.settings.approval_timeout)
        self.settings.smart_approvals |= approvals["mode"] == "smart"
        for name in profiles:
            self.keys[name] = secrets.token_hex(24)
            (self.profile_home(name) / ".env").write_text(f"API_SERVER_KEY={self.keys[name]}\n")
        self._state = State(self, self.settings)
        self.faults: Faults = self._state.faults
        self.commands = self._state.commands
        self.received: list[Received] = []
        self._thread = LoopThread("stand-in Hermes")
        self._runner: web.AppRunner | None = None

    def posted(self, path_end: str) -> list[Received]:
        """The POSTs to a path that ends so, refused ones included."""
        return [r for r in self.received if r.method == "POST" and r.path.endswith(path_end)]

    def statuses(self) -> list[str]:
        """The status of each run that it knows, oldest first."""
        return [run.state for run in list(self._state.runs.values())]

    async def streaming(self, count: int = 1, timeout: float = PATIENCE) -> None:
        """Wait until so many streams of live runs are being read."""
        await until(lambda: len(self._readers()) >= count, "a stream to be opened", timeout)

    async def drop_streams(self) -> None:
        """Cut the streams that are open."""
        await self._to_each_reader(lambda reader: reader.transport.abort())

    async def stall_streams(self) -> None:
        """The streams that are open stay so, and never say another word."""
        await self._to_each_reader(lambda reader: setattr(reader, "stalled", True))

    async def sweep_streams(self) -> None:
        """Cut the streams of all live runs for good: opening one again is a 404."""
        for run in list(self._state.live):
            run.swept = True
        await self.drop_streams()

    async def inject(self, data: str) -> None:
        """Put one line of anything, JSON or not, on each live run's stream as an event."""

        async def put() -> None:
            for run in self._state.live:
                run.put(data)

        await self._thread.call(put())

    async def start(self) -> None:
        await self._thread.call(self._listen())

    async def stop(self) -> None:
        """A clean shutdown: each live run ends in `run.interrupted`."""
        await self._thread.call(self._shut(cleanly=True))

    async def kill(self) -> None:
        """A crash. Sessions survive it, as do runs that have an Idempotency-Key."""
        await self._thread.call(self._shut(cleanly=False))

    async def restart(self) -> None:
        await self.stop()
        await self.start()

    async def close(self) -> None:
        await self.kill()
        self._thread.close()

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _readers(self) -> list[Reader]:
        return [reader for run in list(self._state.live) for reader in list(run.readers)]

    async def _to_each_reader(self, act: Callable[[Reader], None]) -> None:
        async def act_on_all() -> None:
            for reader in self._readers():
                act(reader)

        await self._thread.call(act_on_all())

    async def _listen(self) -> None:
        if self._runner:
            return
        app = web.Application(middlewares=[self._admit], client_max_size=_LARGEST_BODY)
        for prefix in ("", "/p/{profile}"):
            app.add_routes(about_routes.table(self._state, prefix))
            app.add_routes(RunRoutes(self._state).table(prefix))
            app.add_routes(SessionRoutes(self._state).table(prefix))
        app.router.add_get("/stand-in/received", self._tell_received)
        self._runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, HOST, self.port, backlog=4096).start()
        admissions.recover(self._state)

    async def _shut(self, cleanly: bool) -> None:
        runner, self._runner = self._runner, None
        if runner is None or runner.server is None:
            return
        for site in runner.sites:
            await site.stop()
        state = self._state
        live = list(state.live)
        for run in live:
            if not cleanly:
                run.readers.clear()
            if isinstance(run, NextRun):
                run.lose_gateway(cleanly)
                continue
            crashed = "The gateway restarted before this run settled."
            run.end(
                "interrupted", error="Gateway shutdown interrupted the run." if cleanly else crashed
            )
        state.live.clear()
        tasks = [run.task for run in live if run.task]
        for task in tasks:
            task.cancel()
        if not cleanly:
            for connection in runner.server.connections:
                if connection.transport:
                    connection.transport.abort()
        await asyncio.gather(*tasks, return_exceptions=True)
        await runner.cleanup()
        state.live.clear()
        state.runs = {name: run for name, run in state.runs.items() if run.durable}
        for run in state.runs.values():
            run.swept = True

    @web.middleware
    async def _admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        at = time.monotonic()
        try:
            body = json.loads(await request.read())
        except ValueError:
            body = None
        headers = {name.lower(): value for name, value in request.headers.items()}
        self.received.append(Received(at, request.method, request.path, headers, body))
        key = self.keys.get(profile_of(request))
        if key is None:
            return web.json_response({"error": "Unknown or unconfigured profile"}, status=404)
        try:
            for refusal in self.faults.refusals:
                if request.path.endswith(refusal[0]):
                    self.faults.refusals.remove(refusal)
                    raise Refusal(refusal[1], "Refused, as the test asked.")
            is_open = request.path.endswith("/health")
            if not is_open and headers.get("authorization") != f"Bearer {key}":
                raise Refusal(
                    401, "Invalid gateway API key (API_SERVER_KEY)", "gateway_auth_failed"
                )
            return await handler(request)
        except Refusal as refused:
            return refused.response()

    async def _tell_received(self, request: web.Request) -> web.Response:
        """Hands over `received`, and forgets it, for a caller in another process."""
        told, self.received = self.received[:-1], []
        return web.json_response([asdict(each) for each in told])
