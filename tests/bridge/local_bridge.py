"""Runs the bridge as a task of the test's own loop."""

import asyncio
import json
import sqlite3
from contextlib import closing, suppress

from chips_hermes import app
from chips_hermes.base.paths import Paths
from chips_hermes.bridge.control import client
from chips_hermes.sandbox.waiting import until
from chips_hermes.startup.prepare import prepare
from chips_hermes.startup.reload import Reloader


class LocalBridge:
    """`parts` is what a feature's `setup` is given. Each of `setups` is called as one would be."""

    def __init__(self, chips, clock, home, config):
        self._chips, self._clock = chips, clock
        self.paths = Paths.of(None)
        self.folders = home / "chips-hermes" / "agents"
        self.setups = []
        self.parts = self._task = None
        self.configure(config)

    def configure(self, config):
        self.paths.config.parent.mkdir(parents=True, exist_ok=True)
        self.paths.config.write_text(json.dumps({"manageGateway": False, **config}))

    async def start(self):
        """Start, the first time by a link, and wait until it acts on what it hears."""
        link = None if self.paths.key.exists() else self._chips.link()
        config = await prepare(None, link, purpose="start")
        ready = asyncio.Event()
        self._task = asyncio.create_task(self._run(config, ready))
        await until(lambda: ready.is_set() or self._task.done(), "the bridge to connect")
        if self._task.done():
            self._task.result()
        if link:
            await self._chips.home.next_reply()

    async def stop(self):
        """Stop at whatever it is doing. Raises what it ended on, if it has ended by itself."""
        if task := self._task:
            self._task = None
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task

    async def restart(self):
        await self.stop()
        await self.start()

    async def call(self, command, **arguments):
        """Run a command through the control socket."""
        return await asyncio.to_thread(client.call, self.paths.state, command, arguments)

    def conversation(self, room):
        (found,) = self.parts.directory.conversations.in_space(room.id)
        return found.id

    def sql(self, query, *values):
        """Read or change the state, as another program would."""
        with closing(sqlite3.connect(self.paths.database)) as state, state:
            return state.execute(query, values).fetchall()

    async def failures(self, count=1):
        """Wait until so much work has failed for good, and give what `status` says of it."""
        rows = self.parts.runtime.db.rows
        await until(lambda: rows("SELECT count(error) FROM tasks")[0][0] >= count, "a failure")
        return (await self.call("status"))["failures"]

    async def _run(self, config, ready):
        async with app.running(config, self._clock) as self.parts:
            reloader = Reloader(config, self.parts.runtime, self.parts.profiles)
            reloader.listen(self.parts.control)
            reloader.start()
            for setup in self.setups:
                setup(self.parts)
            self.parts.runtime.hooks.connected.add(ready.set)
            await asyncio.Future()
