"""A room's project: one bare git repository, and what a person can do with it.

Every room has one, empty until its first push. Until then there is no folder, and no git runs.
"""

from __future__ import annotations

import asyncio
import os
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from . import push_check
from .push_check import MAIN
from .wire import Json, Refused

if TYPE_CHECKING:
    from .participants import Agent, Person
    from .room import Room

_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
_FILES_NAMED = 200


@dataclass(frozen=True)
class Commit:
    id: str
    author: str
    email: str
    subject: str


class Project:
    """The repository of one room. Hold `pushing` to keep every push to it waiting."""

    def __init__(self, room: Room) -> None:
        self._room = room
        self._folder: Path | None = None
        self._making = asyncio.Lock()
        self.pushing = asyncio.Lock()
        self.log: list[Commit] = []  # All that is on main, newest first.
        self.changes: list[Json] = []  # Each `project.changed`.

    @property
    def url(self) -> str:
        return f"{self._room.workspace.url}/v1/spaces/{self._room.id}/project.git"

    @property
    def head(self) -> str | None:
        return self.log[0].id if self.log else None

    async def files(self) -> dict[str, bytes]:
        """Read every file on main, by its path."""
        head = self.head
        if head is None:
            return {}
        paths = await self._paths(head)
        return {path: await self._git("cat-file", "blob", f"{head}:{path}") for path in paths}

    async def commit(
        self,
        files: Mapping[str, bytes | str | None],
        message: str = "Change the project",
        *,
        links: Mapping[str, str] | None = None,
        by: Person | None = None,
    ) -> Commit:
        """Push a person's change, which may be the first. None deletes; `links` are symbolic."""
        person = by or self._room.workspace.owner
        if person.role == "guest":
            raise Refused("forbidden", "A guest can read the project but can't change it.")
        if person not in self._room.members:
            self._room.add(person)
        edits = [self._edit(path, content, "100644") for path, content in files.items()]
        edits += [self._edit(path, target, "120000") for path, target in (links or {}).items()]
        signature = f"{person.name} <{person.id}@people.chips.invalid> {int(time.time())} +0000"
        async with self.pushing:
            await self._make()
            header = f"commit {MAIN}\ncommitter {signature}\n".encode() + _data(message.encode())
            parent = f"from {self.head}\n".encode() if self.head else b""
            await self._git("fast-import", "--quiet", feed=header + parent + b"".join(edits))
            await self._record(person)
            return self.log[0]

    def _edit(self, path: str, content: bytes | str | None, mode: str) -> bytes:
        """Write one file's part of a commit for `git fast-import`, if a push could hold it."""
        if content is None:
            return f"D {path}\n".encode()
        data = content.encode() if isinstance(content, str) else content
        cap = self._room.workspace.limits.attachment_bytes
        refusal = push_check.refusal_of_name(path) or push_check.refusal_of_content(path, data, cap)
        if refusal:
            raise Refused("invalid_event", refusal)
        return f"M {mode} inline {path}\n".encode() + _data(data)

    def is_work_of(self, agent_id: str, commit_id: str) -> bool:
        """Say whether a commit is on main, with that agent's address as its author's."""
        email = f"{agent_id}@agents.chips.invalid"
        return any((commit.id, commit.email) == (commit_id, email) for commit in self.log)

    async def serve(self, request: Mapping[str, str], body: bytes, agent: Agent) -> bytes:
        """Have `git http-backend` answer a CGI request. A push waits for the one before it."""
        if request["PATH_INFO"] != "/git-receive-pack":
            return await self._backend(request, body)
        async with self.pushing:
            answer = await self._backend(request, body)
            await self._record(agent)
            return answer

    def close(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    async def _backend(self, request: Mapping[str, str], body: bytes) -> bytes:
        folder, limits = await self._make(), self._room.workspace.limits
        settings = {
            "core.hooksPath": folder / "hooks",
            "http.receivepack": "true",
            "receive.autogc": "false",  # It would outlive the stand-in.
            "receive.denyNonFastForwards": "true",
            "receive.denyDeletes": "true",
            "receive.fsckObjects": "true",
            "uploadpack.allowFilter": "true",
        }
        if request["PATH_INFO"] == "/git-receive-pack":
            used = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
            settings["receive.maxInputSize"] = str(max(limits.project_bytes - used, 1))
        options = [word for key, value in settings.items() for word in ("-c", f"{key}={value}")]
        variables = {
            "GIT_PROJECT_ROOT": str(folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            push_check.FILE_CAP_VARIABLE: str(limits.attachment_bytes),
            **request,
        }
        return await self._git(*options, "http-backend", feed=body, variables=variables)

    async def _make(self) -> Path:
        async with self._making:
            if self._folder is None:
                self._folder = Path(tempfile.mkdtemp(prefix="chips-project-"))
                await self._git("init", "--quiet", "--bare", "--template=", "--initial-branch=main")
                check = shlex.join([sys.executable, "-I", "-S", "-Xutf8", push_check.__file__])
                hook = self._folder / "hooks" / "pre-receive"
                hook.parent.mkdir()
                hook.write_text(f"#!/bin/sh\nexec {check}\n")
                hook.chmod(0o755)
            return self._folder

    async def _record(self, by: Agent | Person) -> None:
        """Write `project.changed`, if main has moved."""
        listed = await self._fields("log", "-z", "--all", "--format=%H%n%an%n%ae%n%s")
        log = [Commit(*entry.split("\n")) for entry in listed]
        before, added = self.head, len(log) - len(self.log)
        if not added:
            return
        after = log[0].id
        rows = await self._fields(
            "diff", "--numstat", "-z", "--no-renames", before or _EMPTY_TREE, after
        )
        file_count = len(await self._paths(after))
        self.log = log
        workspace = self._room.workspace
        changed = workspace.stamp(
            "project.changed",
            actor=by,
            room=self._room,
            idempotency_key=f"project-{self._room.id}-{after}",
            by=by.id,
            after=after,
            commits=added,
            message=log[0].subject[:300],
            files=[_changed_file(row) for row in rows[:_FILES_NAMED]],
            more_files=len(rows[_FILES_NAMED:]) or None,
            file_count=file_count,
        )
        changed["before"] = before  # Null, and not left out, at the first push.
        self.changes.append(changed)
        workspace.publish(changed)

    async def _paths(self, commit: str) -> list[str]:
        return await self._fields("ls-tree", "-r", "-z", "--name-only", commit)

    async def _fields(self, *arguments: str) -> list[str]:
        output = (await self._git(*arguments)).decode(errors="replace")
        return [field for field in output.split("\0") if field]

    async def _git(
        self, *arguments: str, feed: bytes = b"", variables: Mapping[str, str] | None = None
    ) -> bytes:
        """Run git with none of the machine's config. Only a CGI run, with `variables`, may fail."""
        plain = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}
        process = await asyncio.create_subprocess_exec(
            "git",
            *arguments,
            cwd=self._folder,
            env={"PATH": os.environ.get("PATH", os.defpath), **plain, **(variables or {})},
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        try:
            output, errors = await process.communicate(feed)
        except asyncio.CancelledError:
            with suppress(ProcessLookupError):
                process.kill()
            raise
        if process.returncode and variables is None:
            raise RuntimeError(f"git {arguments[0]} failed: {errors.decode(errors='replace')}")
        return output


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)


def _changed_file(row: str) -> Json:
    """Read a row of `git diff --numstat`. A binary file's counts are null."""
    added, removed, path = row.split("\t", 2)
    if added == "-":
        return {"path": path, "added": None, "removed": None}
    return {"path": path, "added": int(added), "removed": int(removed)}
