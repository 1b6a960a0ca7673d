"""The real Hermes, in a scratch home, on the scripted model.

    async with ScratchHermes(folder, model, {"approvals": {"timeout": 5}}) as hermes:
        hermes.url, hermes.key, hermes.home, hermes.work
        await hermes.kill(); await hermes.start()       # the same port and home

Making one only writes its home. No method is tied to an event loop.
"""

import asyncio
import contextlib
import secrets
import signal
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import certifi
import httpx

from chips_hermes.base.net import http_client
from chips_hermes.errors import HermesError
from chips_hermes.hermes.setup import files, journal, plugin
from chips_hermes.sandbox import consent
from chips_hermes.sandbox.child import Child
from chips_hermes.sandbox.home import HermesHome, clean_environment
from chips_hermes.sandbox.install import hermes_executable
from chips_hermes.sandbox.loopback import HOST, dead_port
from chips_hermes.sandbox.model import ScriptedModel

# Config that gives Hermes `consent.TOOLS`.
CONSENT_SERVER = {
    "mcp_servers": {
        server: {
            "command": sys.executable,
            "args": ["-I", consent.__file__],
            "supports_parallel_tool_calls": True,
        }
        for server in consent.TOOLS.values()
    }
}
_START_LIMIT = 180
_STOP_LIMIT = 10


class ScratchHermes(HermesHome):
    def __init__(
        self,
        root: Path,
        model: ScriptedModel,
        config: Mapping[str, Any] | None = None,
        profiles: Sequence[str] = (),
        multiplex: bool = True,
    ) -> None:
        super().__init__(root, model, config, profiles, multiplex)
        self.log = root / "gateway-output.log"
        # Under a test runner, Hermes 0.22 takes $HOME/.hermes for a person's own and refuses it.
        self._user_home = root / "user"
        self._user_home.mkdir(exist_ok=True)
        self._authorities = root / "one-authority.pem"
        _write_one_authority(self._authorities)
        self._proxy = dead_port()
        self._child: Child | None = None

    @property
    def executable(self) -> Path:
        return hermes_executable()

    @property
    def env(self) -> dict[str, str]:
        """What a `hermes` command in this home needs. The dead proxy keeps it off the network."""
        proxy = f"http://{HOST}:{self._proxy.getsockname()[1]}"
        proxies = {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, "NO_PROXY": f"{HOST},localhost"}
        return (
            clean_environment(self._user_home)
            | proxies
            | {name.lower(): value for name, value in proxies.items()}
            | {"HERMES_HOME": str(self.home), "AWS_EC2_METADATA_DISABLED": "true"}
            | {"SSL_CERT_FILE": str(self._authorities)}
            | {"TMPDIR": str(self.root)}  # A Hermes that is killed leaves its shell's files there.
        )

    @property
    def pid(self) -> int | None:
        """None unless the gateway that `start` started still runs."""
        return self._child.pid if self._child and self._child.exit_code is None else None

    def install_plugin(self) -> None:
        """As `setup` does. The gateway loads it at its next start."""
        for home in map(self.profile_home, self.keys):
            for change in list(plugin.lacking(home)):
                content = journal.edited(change.path, files.read_bytes(change.path), [change])
                files.replace(change.path, content)

    async def start(self) -> None:
        """Returns once the gateway answers. Does nothing if it is running."""
        if self.pid:
            return
        await self.kill()
        command = [str(self.executable), "gateway", "run"]
        self._child = child = Child(command, self.env, self.work, self.log)
        deadline = time.monotonic() + _START_LIMIT
        async with http_client(self.url, self.key) as client:
            while child.exit_code is None and time.monotonic() < deadline:
                with contextlib.suppress(httpx.TransportError):
                    if (await client.get("/v1/models")).is_success:
                        await self._give_keys(client)
                        return
                await asyncio.sleep(0.1)
        await self.kill()
        said = child.output.strip()[-600:] or "it said nothing."
        raise HermesError(
            f"The scratch Hermes did not start: {said}",
            f"Check that this runs: {self.executable} --version",
        )

    async def _give_keys(self, client: httpx.AsyncClient) -> None:
        """Give a key of its own to each new profile for which Hermes refuses the gateway's."""
        for name in self.keys.keys() - {"default"}:
            env = self.profile_home(name) / ".env"
            is_new = env.exists() and not env.read_bytes()
            if is_new and (await client.get(f"/p/{name}/v1/models")).status_code == 401:
                self.keys[name] = secrets.token_hex(24)
                env.write_text(f"API_SERVER_KEY={self.keys[name]}\n")

    async def stop(self) -> None:
        """SIGTERM, then SIGKILL if it lingers."""
        if self._child:
            self._child.send(signal.SIGTERM)
            with contextlib.suppress(TimeoutError):
                await self._child.wait(_STOP_LIMIT)
        await self.kill()

    async def kill(self) -> None:
        """SIGKILL, for the commands that it runs too."""
        if self._child:
            self._child.close()
            self._child = None

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        """Suspend the gateway for the block. The commands that it has started go on."""
        if (child := self._child) is None:
            raise HermesError("The scratch Hermes is not running.", "Start it first.")
        child.send(signal.SIGSTOP)
        try:
            yield
        finally:
            child.send(signal.SIGCONT)

    async def restart(self) -> None:
        await self.stop()
        await self.start()

    async def close(self) -> None:
        await self.kill()
        self._proxy.close()

    async def __aenter__(self) -> Self:
        try:
            await self.start()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _write_one_authority(path: Path) -> None:
    """Write the smallest bundle of certificate authorities that Hermes accepts.

    Hermes parses its bundle about ten times a turn, and a scratch Hermes never speaks TLS.
    """
    first, end, _ = certifi.contents().partition("-----END CERTIFICATE-----\n")
    path.write_text(first + end, encoding="ascii")
