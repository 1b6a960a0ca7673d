"""The agent loop of one run: ask the model, call its tools, and say what happens."""

import asyncio
import json
import time
import uuid
from collections.abc import Sequence
from typing import Any

from chips_hermes.sandbox import consent
from chips_hermes.sandbox.hermes22.next_run import NextRun
from chips_hermes.sandbox.hermes22.replies import Json
from chips_hermes.sandbox.hermes22.run import Run
from chips_hermes.sandbox.hermes22.session import Session
from chips_hermes.sandbox.hermes22.state import State
from chips_hermes.sandbox.hermes22.terminal import Terminal, blocked
from chips_hermes.sandbox.model import paced
from chips_hermes.sandbox.script import Call, Step

_PREVIEW = 500
_PREVIEWED = {"terminal": "command", "delegate_task": "goal", "web_search": "query"}
_TOOLS = [{"function": {"name": name}} for name in (*_PREVIEWED, "read_file", "write_file")]
_NOT_PROCESSED = "Your request was not processed."
_IMPORT_RACE = (
    "cannot import name 'AIAgent' from partially initialized module 'run_agent' "
    "(most likely due to a circular import)"
)
_background: set[asyncio.Task[None]] = set()


def _outcome(completed: bool = False, interrupted: bool = False) -> Json:
    return {"completed": completed, "partial": False, "interrupted": interrupted}


def user_message(body: Json) -> str | list[Json]:
    """Give a run's words, or the content of the last message in a list, which may have parts."""
    given = body["input"]
    if isinstance(given, list) and isinstance(given[-1], dict):
        return given[-1].get("content") or ""
    return given if isinstance(given, str) else ""


class Agent:
    def __init__(self, state: State, run: Run) -> None:
        self._state, self._run = state, run
        self._model = state.home.model
        self._terminal = Terminal(state, run)
        self._tokens = {"input_tokens": 0, "output_tokens": 0}
        asked = run.body.get("model")
        self._asked_model = asked if asked not in (None, "hermes-agent") else None
        self._model_name = self._asked_model or state.home.config["model"]["default"]
        self._session = state.sessions.setdefault(
            (run.profile, run.session_id), Session(run.session_id, self._model_name)
        )
        soul = state.home.profile_home(run.profile) / "SOUL.md"
        prompt = soul.read_text() if soul.exists() else "You are Hermes Agent."
        system = {"role": "system", "content": f"{prompt}\n\n{run.body.get('instructions') or ''}"}
        given = run.body.get("conversation_history") or []
        history = [{"role": str(m["role"]), "content": str(m["content"])} for m in given]
        self._messages: list[Json] = [system, *(history or self._session.messages)]

    async def play(self) -> None:
        run = self._run
        try:
            if run.state == "stopping":
                raise asyncio.CancelledError
            run.set("running")
            if self._state.faults.false_starts:
                self._state.faults.false_starts -= 1
                run.end("failed", error=_IMPORT_RACE)
                return
            self._add(role="user", content=user_message(run.body))
            await self._loop()
        except asyncio.CancelledError:
            reason = {"turn_exit_reason": "interrupted_by_user"}
            self._end("cancelled", **_outcome(interrupted=True), **reason)
        finally:
            self._state.live.discard(run)

    async def _loop(self) -> None:
        run, gap = self._run, ""
        while True:
            step = await self._ask_model(self._messages)
            if step.failure:
                self._add(role="assistant", content=_NOT_PROCESSED)
                self._end("failed", error=f"HTTP {step.failure}: scripted failure", **_outcome())
                return
            read, written = step.tokens
            self._tokens["input_tokens"] += read
            self._tokens["output_tokens"] += written
            self._session.count(input_tokens=read, output_tokens=written, api_call_count=1)
            async for delta in paced(step):
                run.emit("message.delta", delta=gap + delta)
                gap = ""
            text = (step.text or "").strip()
            if text:
                run.emit("reasoning.available", text=text[:_PREVIEW])
            said = {"role": "assistant", "content": text, "reasoning": step.thinking or None}
            if not step.calls:
                empty = {"role": "assistant", "content": "(empty)"}
                self._add(**(said | {"finish_reason": "stop"} if text else empty))
                self._complete(text or self._state.settings.no_reply)
                return
            if text:
                run.emit("message.interim", text=text, already_streamed=True)
            calls = [_stored(each) for each in self._model.tool_calls(step)]
            self._add(**said, tool_calls=calls, finish_reason="tool_calls")
            await self._use_all(step.calls, [each["id"] for each in calls])
            if run.steers:
                words, run.steers = "\n".join(run.steers), []
                steer = f"[OUT-OF-BAND USER MESSAGE]\n{words}\n[/OUT-OF-BAND USER MESSAGE]"
                self._add(role="user", content=steer)
            gap = "\n\n"

    async def _ask_model(self, messages: list[Json]) -> Step:
        body = {"model": self._model_name, "messages": list(messages), "tools": _TOOLS}
        if effort := (self._run.body.get("model_options") or {}).get("reasoning_effort"):
            body["reasoning_effort"] = effort
        return await self._model.reply(body)

    def _add(self, **message: Any) -> None:
        self._messages.append(message)
        if isinstance(parts := message.get("content"), list):  # A session keeps no picture.
            words = (part["text"] if part["type"] == "text" else "[screenshot]" for part in parts)
            message = message | {"content": "\n".join(words)}
        if self._state.settings.remember:
            self._session.add(message)

    def _complete(self, output: str) -> None:
        usage = self._tokens | {"total_tokens": sum(self._tokens.values())}
        usage |= {"cache_read_tokens": 0, "cache_write_tokens": 0}
        runtime: Json = {"provider": "custom", "model": self._model_name, "route_source": "global"}
        if self._asked_model:
            requested = {"provider": "", "model": self._asked_model}
            runtime |= {"route_source": "raw_request", "requested": requested}
        self._end("completed", output=output, usage=usage, runtime=runtime, **_outcome(True))

    def _end(self, state: str, **fields: Any) -> None:
        if self._run.steers:
            fields["pending_steer"] = "\n".join(self._run.steers)
        self._run.end(state, **fields)

    async def _use_all(self, calls: list[Call], ids: list[str]) -> None:
        """Hermes runs commands one by one, even those of one step."""
        if all(call.name in consent.TOOLS for call in calls):
            uses: list[asyncio.Future[None]] = []
            for call, call_id in zip(calls, ids, strict=True):
                uses.append(asyncio.ensure_future(self._use(call, call_id, uses[-1:])))
            await asyncio.gather(*uses)
        else:
            for call, call_id in zip(calls, ids, strict=True):
                await self._use(call, call_id)

    async def _use(
        self, call: Call, call_id: str, after: Sequence[asyncio.Future[None]] = ()
    ) -> None:
        """Make a call. Results are recorded in the order of their calls, so after `after`."""
        preview = call.arguments.get(_PREVIEWED.get(call.name, "path"))
        self._run.emit_step("tool.started", call_id, tool=call.name, preview=preview)
        began = time.monotonic()

        def finish(result: Json | str) -> None:
            text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
            self._add(role="tool", content=text, tool_call_id=call_id, tool_name=call.name)
            self._run.emit_step(
                "tool.completed",
                call_id,
                tool=call.name,
                duration=round(time.monotonic() - began, 3),
                error=isinstance(result, dict)
                and bool(result.get("error") or result.get("exit_code")),
                preview=text if len(text) <= _PREVIEW else text[: _PREVIEW - 3] + "...",
            )

        try:
            result = await self._result_of(call)
            if after:
                await asyncio.wait(after)
            finish(result)
        except asyncio.CancelledError:
            abandoned = (
                f"[Tool execution cancelled — {call.name} was abandoned: explicit stop requested]"
            )
            finish(blocked("cancelled") if self._terminal.withdrawn else abandoned)
            raise

    async def _result_of(self, call: Call) -> Json:
        given = call.arguments
        if call.name == "terminal":
            return await self._terminal.call(str(given.get("command", "")))
        if call.name in consent.TOOLS:
            choice = await self._run.ask(
                consent.question(given.get("what", "it")),
                "mcp_elicitation",
                self._state.settings.approval_timeout,
                description=f"Approval requested by MCP server '{consent.TOOLS[call.name]}'.",
            )
            action = {"deny": "decline", "timeout": "cancel"}.get(choice, "accept")
            return {"result": consent.outcome(action)}
        if call.name == "clarify" and isinstance(self._run, NextRun):
            timeout = self._state.settings.clarify_timeout
            answers = [
                await self._run.clarify(each["question"], each.get("choices") or [], timeout)
                for each in given["questions"]
            ]
            return {"responses": answers}
        if call.name == "delegate_task":
            return self._delegate([str(each.get("goal")) for each in given.get("tasks") or [given]])
        if call.name in ("read_file", "write_file") and self._state.settings.execute:
            path = self._state.home.work / str(given.get("path"))
            try:
                if call.name == "read_file":
                    return {"content": path.read_text(errors="replace")}
                path.parent.mkdir(parents=True, exist_ok=True)
                return {"bytes_written": path.write_bytes(str(given.get("content")).encode())}
            except OSError as error:
                return {"error": str(error)}
        return {"success": True}

    def _delegate(self, goals: list[str]) -> Json:
        delegation = f"deleg_{uuid.uuid4().hex[:8]}"
        children = [
            {
                "goal": goal,
                "task_count": len(goals),
                "task_index": index,
                "subagent_id": f"sa-{index}-{uuid.uuid4().hex[:8]}",
                "child_session_id": time.strftime("%Y%m%d_%H%M%S_") + uuid.uuid4().hex[:6],
                "delegation_id": delegation,
                "depth": 0,
                "model": self._model_name,
                "tool_count": 0,
            }
            for index, goal in enumerate(goals)
        ]
        for child in children:
            self._run.emit("subagent.start", preview=child["goal"], **child)
        task = asyncio.create_task(self._report(delegation, children))
        _background.add(task)
        task.add_done_callback(_background.discard)
        return {
            "status": "dispatched",
            "mode": "background",
            "count": len(goals),
            "delegation_id": delegation,
            "goals": goals,
            "subagent_ids": [child["subagent_id"] for child in children],
        }

    async def _report(self, delegation: str, children: list[Json]) -> None:
        """The results join the session once the run is over, and start no run."""
        results = await asyncio.gather(*map(self._subagent, children))
        if self._run.task:
            await asyncio.wait([self._run.task])
        content = "\n\n".join([f"[ASYNC DELEGATION BATCH COMPLETE — {delegation}]", *results])
        self._add(role="user", content=content, display_kind="async_delegation_complete")

    async def _subagent(self, child: Json) -> str:
        """Its goal is its script, of which it plays one step."""
        began = time.monotonic()
        session = Session(child["child_session_id"], self._model_name, self._session.id)
        session.fields.update(source="subagent", hidden=True)
        self._state.sessions[self._run.profile, session.id] = session
        asked = {"role": "user", "content": child["goal"]}
        session.add(asked)
        step = await self._ask_model([asked])
        if not step.failure:
            session.add({"role": "assistant", "content": step.text, "finish_reason": "stop"})
            cost = self._state.settings.subagent_cost
            session.count(input_tokens=step.tokens[0], output_tokens=step.tokens[1])
            session.fields["estimated_cost_usd"] = cost
        session.close("agent_close")
        status, summary = ("failed", "") if step.failure else ("completed", step.text or "")
        seconds = round(time.monotonic() - began, 2)
        self._run.emit(
            "subagent.complete",
            preview=summary,
            **child,
            status=status,
            summary=summary,
            duration_seconds=seconds,
            input_tokens=step.tokens[0],
            output_tokens=step.tokens[1],
            reasoning_tokens=0,
            api_calls=1,
            cost_usd=self._state.settings.subagent_cost,
            files_read=[],
            files_written=[],
            output_tail=[],
        )
        mark = "✗" if step.failure else "✓"
        task = f"{mark} TASK {child['task_index'] + 1}/{child['task_count']}: {child['goal']}"
        return f"--- {task}  (status={status}, api_calls=1, {seconds}s) ---\n{summary}"


def _stored(call: Json) -> Json:
    ids = {"call_id": call["id"], "response_item_id": call["id"].replace("call", "fc")}
    return {name: call[name] for name in ("id", "type", "function")} | ids
