"""One run under the next runs API, where its status is a view of a stored admission.

That status names no error and no last event. An ask has a `prompt_id`, and its end is announced
only when someone next looks at the open ones.
"""

import asyncio
import uuid
from typing import Any

from chips_hermes.sandbox.hermes22.replies import Json
from chips_hermes.sandbox.hermes22.run import CLOSED, ENDINGS, Run

_UNSENT = ("reasoning.available", "message.interim", "subagent.start", "subagent.complete")


class NextRun(Run):
    def __init__(self, profile: str, session_id: str | None, body: Json) -> None:
        super().__init__(profile, session_id, body)
        self.admission_id = uuid.uuid4().hex
        self.generation: int | None = None  # Given when it begins.
        self.postponed = False  # It waits for the next gateway.
        self.resolved = False
        self.prompts: dict[str, Json] = {}

    @property
    def ended(self) -> bool:
        return self.state in (*ENDINGS, "unknown")

    def shown(self) -> Json:
        prompts = self.open_prompts()
        state = "running" if self.state == "stopping" else self.state
        if any(prompt["kind"] == "approval" for prompt in prompts):
            state = "waiting_for_approval"
        kept = ("object", "run_id", "session_id", "model", "runtime", "created_at")
        return {name: self.status[name] for name in kept if name in self.status} | {
            "status": state,
            "pending_controls": prompts,
            "admission_id": self.admission_id,
            "execution_generation": self.generation,
            "output": self.status.get("output") or self.status.get("error", ""),
            "usage": self.status.get("usage", {}),
        }

    def open_prompts(self) -> list[Json]:
        for name in [name for name in self.prompts if name not in self.asks]:
            kind = self.prompts.pop(name)["kind"]
            self.emit(f"{kind}.settled", prompt_id=name, execution_generation=self.generation)
        return [] if self.ended else list(self.prompts.values())

    def emit(self, name: str, /, **fields: Any) -> None:
        if name not in _UNSENT:
            super().emit(name, **fields)

    def emit_step(self, name: str, call_id: str, /, **fields: Any) -> None:
        untold = {"duration": 0, "preview": ""} if name == "tool.completed" else {}
        self.emit(name, **fields | untold, tool_call_id=call_id)

    async def ask(self, command: str, pattern: str, timeout: float, **fields: Any) -> str:
        choices = fields.get("choices") or ["once", "deny", "session", "always"]
        shown = {"command": command, "description": fields["description"], "choices": choices}
        return await self._prompt("approval", shown, timeout) or "timeout"

    async def clarify(self, question: str, choices: list[str], timeout: float) -> Json:
        marked = [f"{choices[0]} (Recommended)", *choices[1:]] if len(choices) > 1 else choices
        shown = {"question": question, "choices": marked, "multi_select": False}
        answer = await self._prompt("clarify", shown, timeout)
        if answer is None or not answer.strip():
            return {"status": "timed_out" if answer is None else "skipped"}
        return {"status": "answered", "user_response": answer.removesuffix(" (Recommended)")}

    def lose_gateway(self, cleanly: bool) -> None:
        """One that has begun is `unknown` from now on. One that has not stays in its line."""
        if self.ended:
            return
        if cleanly and self.generation is None:
            self.emit("run.queued", message="admission_queued")
        elif cleanly:
            self.emit("run.interrupted", error="Gateway shutdown interrupted the run.")
        self._append(CLOSED)
        if self.generation is not None:
            self.set("unknown")

    async def _prompt(self, kind: str, shown: Json, timeout: float) -> str | None:
        name = uuid.uuid4().hex
        named = {"kind": kind, "prompt_id": name, "execution_generation": self.generation}
        self.prompts[name] = named | shown | {"timeout_s": timeout}
        self.asks[name] = asyncio.get_running_loop().create_future()
        self.emit(f"{kind}.request", **self.prompts[name])
        try:
            async with asyncio.timeout(timeout):
                return await self.asks[name]
        except TimeoutError:
            return None
        finally:
            self.asks.pop(name, None)
