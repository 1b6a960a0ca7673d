"""A room's project in Chips, as one agent reaches it. Only these commands are given the key."""

import os
import re
from dataclasses import dataclass

from chips_hermes.base.net import is_loopback, segment
from chips_hermes.bridge.directory.records import Address
from chips_hermes.chips.api import Api, Away
from chips_hermes.chips.credentials import Credentials
from chips_hermes.features.projects.git import Git, ProjectError, Result

FETCHED = "refs/remotes/chips/main"
_MAIN = "refs/heads/main"
_WITHIN = 30 * 60.0
_OFF = "Projects are off"
_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_RACE = re.compile(
    r"^!.*(\[rejected\]|failed to update ref)|^remote: error: (cannot lock ref|denying non-fast)",
    re.MULTILINE,
)
_REFUSAL = re.compile(r"\[remote rejected\]|exceeds maximum allowed size|HTTP 413")


class Overtaken(Exception):
    """Somebody else pushed first."""


class Refused(Exception):
    """Chips will not take a commit, for the reasons in `lines`."""

    def __init__(self, lines: list[str]) -> None:
        super().__init__(lines)
        self.lines = lines


class ProjectsOff(ProjectError):
    def __init__(self) -> None:
        super().__init__(
            "This Chips server has no git, so its rooms have no projects.",
            "Whoever runs it can install git there.",
        )


def _path(address: Address) -> str:
    return f"/v1/spaces/{segment(address.space)}/project.git"


async def has_commits(api: Api, address: Address) -> bool:
    """Ask, with no git, whether anyone has pushed. Raises Away or ProjectsOff."""
    with api.reaching():
        response = await api.http.get(
            f"{_path(address)}/info/refs?service=git-upload-pack",
            headers={"chips-actor": address.agent},
        )
    if response.status_code == 503 and _OFF in response.text:
        raise ProjectsOff
    if response.is_server_error or response.status_code in (408, 429):
        raise Away(f"Chips at {api.url} answered with error {response.status_code}.")
    return response.is_success and f" {_MAIN}".encode() in response.content


@dataclass(frozen=True)
class Remote:
    git: Git
    credentials: Credentials
    address: Address

    async def fetch(self) -> None:
        """Bring FETCHED up to date. It is removed if the project is empty."""
        branches = "+refs/heads/*:refs/remotes/chips/*"
        result = await self._run("fetch", "--prune", "--no-tags", self._url, branches)
        if result.code and result.errors.strip():  # Some gits fail in silence on an empty one.
            raise _failure(result)

    async def push(self, commit: str) -> None:
        """Raises Overtaken, Refused, or ProjectError if it is not known to have arrived."""
        result = await self._run("push", "--porcelain", self._url, f"{commit}:{_MAIN}")
        if not result.code:
            await self.git("update-ref", FETCHED, commit)
            return
        said = f"{result.output.decode(errors='replace')}\n{result.errors}"
        if _RACE.search(said):
            raise Overtaken
        if _REFUSAL.search(said):
            lines = re.findall(r"^remote: (.*\S)", said, re.MULTILINE)
            raise Refused(lines or [result.complaint])
        raise _failure(result)

    @property
    def _url(self) -> str:
        return self.credentials.url.rstrip("/") + _path(self.address)

    async def _run(self, *arguments: str) -> Result:
        settings = [
            ("protocol.http.allow", "always"),
            ("protocol.https.allow", "always"),
            ("http.extraHeader", f"Authorization: Bearer {self.credentials.token}"),
            ("http.extraHeader", f"chips-actor: {self.address.agent}"),
            ("http.followRedirects", "false"),
            ("http.lowSpeedLimit", "1"),
            ("http.lowSpeedTime", "60"),
            ("fetch.recurseSubmodules", "false"),
        ]
        return await self.git(
            *arguments, settings=settings, variables=self._route(), codes=range(256), within=_WITHIN
        )

    def _route(self) -> dict[str, str]:
        """Give git the proxy and the authorities that the bridge's own requests use."""
        names = {"SSL_CERT_FILE": "GIT_SSL_CAINFO", "SSL_CERT_DIR": "GIT_SSL_CAPATH"}
        if not is_loopback(self._url):
            names |= {spelling: name for name in _PROXIES for spelling in (name.upper(), name)}
        return {name: value for own, name in names.items() if (value := os.environ.get(own))}


def _failure(result: Result) -> ProjectError:
    if _OFF in result.errors:
        return ProjectsOff()
    return ProjectError(f"git could not reach the project: {result.complaint}")
