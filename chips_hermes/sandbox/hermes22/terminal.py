"""The terminal tool, and the approval that guards it."""

import asyncio
import contextlib
import os
import re
import signal

from chips_hermes.sandbox.hermes22.replies import Json
from chips_hermes.sandbox.hermes22.run import Run
from chips_hermes.sandbox.hermes22.state import State
from chips_hermes.sandbox.home import clean_environment

_FLAGS = {
    "recursive delete": re.compile(r"\brm\s+(-\S+\s+)*(-[a-zA-Z]*[rR]|--recursive)"),
    "shell command via -c/-lc flag": re.compile(r"\b(ba)?sh\s+-l?c\b"),
}
_BLOCKED = {
    "denied": "Command denied by user",
    "timeout": "Command timed out without user response",
    "cancelled": "Command approval was withdrawn before the user answered",
}


def blocked(why: str) -> Json:
    error = f"BLOCKED: {_BLOCKED[why]}. The user has NOT consented to this action."
    fields = {"status": "blocked", "user_summary": f"approval.summary.{why}"}
    return {"output": "", "exit_code": -1, "error": error} | fields


class Terminal:
    """One run's terminal."""

    def __init__(self, state: State, run: Run) -> None:
        self._state, self._run = state, run
        self._allowed = False  # The choice `session` lasts for this run alone.
        self.withdrawn = False  # A stop came while it was asking.

    async def call(self, command: str) -> Json:
        note = {}
        standing = self._allowed or self._run.profile in self._state.always_allowed
        flag = next((why for why, sign in _FLAGS.items() if sign.search(command)), None)
        if flag and not standing:
            verdict = self._state.home.model.verdict if self._state.settings.smart_approvals else ""
            if verdict == "APPROVE":
                said = f"Command was flagged ({flag}) and auto-approved by smart approval."
            else:
                choice = await self._ask(command, flag, smart_denied=verdict == "DENY")
                if choice in ("deny", "timeout"):
                    return blocked("denied" if choice == "deny" else choice)
                self._allowed |= choice == "session"
                if choice == "always":
                    self._state.always_allowed.add(self._run.profile)
                said = f"Command required approval ({flag}) and was approved by the user."
            note = {"approval": said}
        self._state.commands.append(command)
        output, code = await self._execute(command) if self._state.settings.execute else ("", 0)
        return {"output": output, "exit_code": code, "error": None, **note}

    async def _ask(self, command: str, flag: str, smart_denied: bool) -> str:
        fields: Json = {"allow_permanent": not smart_denied, "allow_session": not smart_denied}
        if smart_denied:
            fields |= {"smart_denied": True, "choices": ["once", "deny"]}
        timeout = self._state.settings.approval_timeout
        try:
            return await self._run.ask(command, flag, timeout, description=flag, **fields)
        except asyncio.CancelledError:
            self.withdrawn = True
            raise

    async def _execute(self, command: str) -> tuple[str, int]:
        process = await asyncio.create_subprocess_shell(
            command,
            cwd=self._state.home.work,
            env=clean_environment(self._state.home.root),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            output, _ = await process.communicate()
        except asyncio.CancelledError:
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.communicate()
            raise
        return output.decode(errors="replace").strip(), await process.wait()
