"""The real `chips-hermes` command, as a child process in a scratch HOME.

    with Bridge(folder, hermes.home, config={"allow": ["owner"]}) as bridge:
        await bridge.start(chips.link())        # returns once it says that it is connected
        await bridge.kill(); await bridge.start()
        done = await bridge.run("status", "--json")     # .code, .output

No method is tied to an event loop.
"""

import json
import signal
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from chips_hermes.base.own_command import OWN_COMMAND
from chips_hermes.base.paths import APP, Paths
from chips_hermes.base.status import State, Status
from chips_hermes.errors import BridgeError
from chips_hermes.sandbox.child import Child
from chips_hermes.sandbox.home import clean_environment
from chips_hermes.sandbox.waiting import PATIENCE, until


def installed_command() -> list[str]:
    script = Path(sys.executable).with_name(APP)
    if script.exists():
        return [str(script)]
    return list(OWN_COMMAND)


@dataclass(frozen=True)
class Finished:
    code: int
    output: str


class Bridge:
    """`env` may be changed between starts. Unless `config` says so, it starts no gateway."""

    def __init__(
        self,
        home: Path,
        hermes_home: Path,
        config: Mapping[str, Any] | None = None,
        env: Mapping[str, str] | None = None,
        command: Sequence[str] | None = None,
    ) -> None:
        self.home = home
        self.env = clean_environment(home) | {"HERMES_HOME": str(hermes_home)} | dict(env or {})
        self.command = list(command or installed_command())
        self.paths = _paths_in(home)
        self._children: list[Child] = []
        self._main: Child | None = None
        self.configure(config or {})

    def configure(self, config: Mapping[str, Any]) -> None:
        self.paths.config.parent.mkdir(parents=True, exist_ok=True)
        self.paths.config.write_text(json.dumps({"manageGateway": False, **config}))

    def folder(self, agent: str = "Hermes") -> Path:
        """The folder of an agent that has no `folder` of its own, whether or not it is made."""
        folders = self.home / "chips-hermes" / "agents"
        made = (each for each in folders.glob("*") if each.name.casefold() == agent.casefold())
        return next(made, folders / agent)

    def spawn(self, *args: str, env: Mapping[str, str] | None = None) -> Child:
        """Begin any command, and do not wait for it."""
        log = self.home / ".output" / f"{len(self._children)}.log"
        log.parent.mkdir(exist_ok=True)
        log.write_bytes(b"")
        child = Child([*self.command, *args], self.env | dict(env or {}), self.home, log)
        self._children.append(child)
        return child

    async def run(
        self, *args: str, env: Mapping[str, str] | None = None, timeout: float = PATIENCE
    ) -> Finished:
        """Run any command to its end."""
        child = self.spawn(*args, env=env)
        return Finished(await child.wait(timeout), child.output)

    async def start(
        self, link: str | None = None, wait: bool = True, *, service: bool = False
    ) -> None:
        words = ("start", "--service") if service else ("start",)
        self._main = self.spawn(*words, env={"CHIPS_JOIN_LINK": link} if link else None)
        if wait:
            await self.connected()

    async def connected(self, timeout: float = PATIENCE) -> None:
        def is_connected() -> bool:
            self.check_running()
            status = self.status
            return status is not None and status.pid == self.pid and status.state == State.OK

        await until(is_connected, "the bridge to connect", timeout)

    async def wait_for(self, text: str, timeout: float = PATIENCE) -> None:
        """Wait until the latest `start` has printed `text`."""

        def has_printed() -> bool:
            ended = self.process.exit_code is not None
            if text in self.process.output:
                return True
            if ended:
                self.check_running()
            return False

        await until(has_printed, f"the bridge to print {text!r}", timeout)

    async def stop(self, number: int = signal.SIGTERM) -> int:
        """Its exit code."""
        self.process.send(number)
        return await self.process.wait()

    async def kill(self) -> None:
        self.process.close()

    async def restart(self) -> None:
        await self.stop()
        await self.start()

    @property
    def process(self) -> Child:
        """The latest `start`."""
        if self._main is None:
            raise RuntimeError("The bridge has not been started.")
        return self._main

    @property
    def pid(self) -> int:
        return self.process.pid

    @property
    def status(self) -> Status | None:
        return Status.read(self.paths.status)

    @property
    def output(self) -> str:
        """All that every command has printed."""
        return "".join(child.output for child in self._children)

    @property
    def log(self) -> str:
        return self.paths.log.read_text(errors="replace") if self.paths.log.exists() else ""

    def close(self) -> None:
        for child in self._children:
            child.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def check_running(self) -> None:
        if (code := self.process.exit_code) is not None:
            said = self.process.output.strip()[-2000:]
            raise BridgeError(f"The bridge ended with exit code {code}. It said: {said}")


def _paths_in(home: Path) -> Paths:
    """What `Paths.of()` gives in a process whose HOME is `home`."""
    if sys.platform == "darwin":
        state, logs = home / "Library" / "Application Support" / APP, home / "Library" / "Logs"
    else:
        state = home / ".local" / "state" / APP
        logs = state / "log"
    return Paths(home / ".chips-hermes" / "config.json", state / "default", logs / f"{APP}.log")
