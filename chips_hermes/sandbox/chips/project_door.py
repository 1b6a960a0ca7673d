"""git's smart HTTP for a room's project. Each refusal is plain words, which git shows."""

from __future__ import annotations

import shutil
from email.parser import BytesHeaderParser
from typing import TYPE_CHECKING

from aiohttp import BasicAuth, web

from .participants import Agent, Harness

if TYPE_CHECKING:
    from .workspace import Workspace

_SMART = {("GET", "info/refs"), ("POST", "git-upload-pack"), ("POST", "git-receive-pack")}


class _TurnedAway(Exception):
    def __init__(self, status: int, words: str) -> None:
        super().__init__(words)
        self.status = status


async def answer(workspace: Workspace, request: web.Request) -> web.Response:
    try:
        agent = _admit(workspace, request)
    except _TurnedAway as refusal:
        asks = {"WWW-Authenticate": 'Basic realm="Chips"'} if refusal.status == 401 else None
        return web.Response(status=refusal.status, text=f"{refusal}\n", headers=asks)
    project = workspace.rooms[request.match_info["id"]].project
    body, rest = await request.content.read(), request.match_info["rest"]
    if project.head is None and "git-upload-pack" in (rest, request.query.get("service")):
        return _empty_project(request, body)
    variables = {
        "REMOTE_USER": agent.id,
        "REQUEST_METHOD": request.method,
        "PATH_INFO": f"/{rest}",
        "QUERY_STRING": request.query_string,
        "CONTENT_TYPE": request.headers.get("Content-Type", ""),
        "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
    }
    head, _, content = (await project.serve(variables, body, agent)).partition(b"\r\n\r\n")
    headers = dict(BytesHeaderParser().parsebytes(head).items())
    status = int(headers.pop("Status", "200" if head else "500").split()[0])
    return web.Response(status=status, headers=headers, body=content)


def _admit(workspace: Workspace, request: web.Request) -> Agent:
    """Find the agent that a request is for, asking Chips's questions in its order."""
    if (request.method, request.match_info["rest"]) not in _SMART:
        raise _TurnedAway(404, "A space's project answers git's smart HTTP, and nothing else.")
    harness = _bearer(workspace, request.headers.get("Authorization", ""))
    if not (workspace.has_git and shutil.which("git")):
        raise _TurnedAway(
            503, "Projects are off on this server: git was not found on this machine."
        )
    if "chips-actor" not in request.headers:
        raise _TurnedAway(
            403,
            "Name the agent this is for in the chips-actor header:"
            " a space's project is worked on by an agent.",
        )
    room = workspace.rooms.get(request.match_info["id"])
    if room is None or room.state == "erased":
        raise _TurnedAway(404, "You are in no space with that id.")
    agent = workspace.members.get(request.headers["chips-actor"])
    if not isinstance(agent, Agent) or agent.harness is not harness:
        raise _TurnedAway(403, "A harness works on a project only as one of its own agents.")
    if agent.deleted_at:
        raise _TurnedAway(403, "That agent was deleted.")
    if agent not in room.members:
        raise _TurnedAway(404, f"{agent.name} is in no space with that id.")
    return agent


def _bearer(workspace: Workspace, authorization: str) -> Harness:
    """Find the harness whose token this is, sent as a bearer or as a basic password."""
    scheme, _, token = authorization.partition(" ")
    if scheme.lower() != "bearer":
        try:
            token = BasicAuth.decode(authorization).password
        except ValueError:
            token = ""
    if not token:
        raise _TurnedAway(401, "Chips needs a token for this project.")
    for harness in workspace.harnesses:
        if harness.token == token and not harness.revoked:
            return harness
    raise _TurnedAway(401, "That token is not good for this project.")


def _empty_project(request: web.Request, body: bytes) -> web.Response:
    """Answer a fetch of a project with no commit as git would, without starting git."""
    if request.method == "POST":
        unborn = ["unborn HEAD symref-target:refs/heads/main"] if b"unborn" in body else []
        kind, content = "result", _packets(*unborn)
    elif "version=2" in request.headers.get("Git-Protocol", ""):
        offered = ("version 2", "ls-refs=unborn", "fetch=shallow", "object-format=sha1")
        kind, content = "advertisement", _packets(*offered)
    else:
        kind, content = "advertisement", _packets("# service=git-upload-pack") + _packets()
    return web.Response(body=content, content_type=f"application/x-git-upload-pack-{kind}")


def _packets(*lines: str) -> bytes:
    """Frame lines as git's pkt-lines, and end them with a flush."""
    return "".join(f"{len(line) + 5:04x}{line}\n" for line in lines).encode() + b"0000"
