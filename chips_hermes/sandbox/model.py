"""A scripted model behind OpenAI's chat API. `script` lists the markers that it obeys.

with ScriptedModel() as model:          # Hermes's base_url is model.url
    model.queue("Not right", "[[say Second try.]]")    # for words that cannot be marked up
    gate = model.hold()                 # f"{gate} [[say Done.]]" waits at the gate
    await gate.reached(); gate.release()
    request = await model.heard("some phrase")         # .system .message .text .tools
"""

import asyncio
import contextlib
import itertools
import json
import re
import threading
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from aiohttp import web

from chips_hermes.sandbox import script
from chips_hermes.sandbox.loopback import HOST, LoopThread
from chips_hermes.sandbox.script import Call, Step
from chips_hermes.sandbox.waiting import PATIENCE, until

NAME = "scripted"
PRICING = {"prompt": "0.000001", "completion": "0.000002"}  # Pretend dollars a token.
TITLE = "Scripted conversation"
SUMMARY = "## Goal\nThe earlier turns, as the scripted model summed them up."
# Hermes speaks as the user when it prods a model that answered nothing.
_PRODS = ("You just executed tool calls", "[System:")
_OVERHEARD = re.compile(r"\[OUT-OF-BAND USER MESSAGE.*\nOverheard in the room")
_LISTED = re.compile(r"^- ([\w.-]+)(?::|$)", re.MULTILINE)

Message = dict[str, Any]


def _text(message: Message) -> str:
    content = message.get("content") or ""
    if isinstance(content, list):
        return "\n".join(part.get("text", "") for part in content)
    return str(content)


def _is_a_request(words: str) -> bool:
    """Tell a message from a prod or from overheard words, after which a script goes on."""
    return not (words.startswith(_PRODS) or _OVERHEARD.match(words))


@dataclass
class Request:
    """One call of the model."""

    body: dict[str, Any]
    at: float = field(default_factory=time.monotonic)

    @property
    def model(self) -> str:
        return str(self.body.get("model", ""))

    @property
    def messages(self) -> list[Message]:
        return list(self.body.get("messages", []))

    @property
    def tools(self) -> list[str]:
        return [each["function"]["name"] for each in self.body.get("tools") or []]

    @property
    def deferred_tools(self) -> list[str]:
        """The tools that Hermes only lists, and that are reached through `tool_call`."""
        offered = (each["function"] for each in self.body.get("tools") or [])
        search: Message = next((each for each in offered if each["name"] == "tool_search"), {})
        return _LISTED.findall(search.get("description", ""))

    @property
    def system(self) -> str:
        return "\n".join(_text(m) for m in self.messages if m["role"] in ("system", "developer"))

    @property
    def text(self) -> str:
        """All that the model was shown but the system prompt."""
        return "\n".join(
            _text(m) for m in self.messages if m["role"] not in ("system", "developer")
        )

    @cached_property
    def _newest(self) -> int:
        messages = self.messages
        for index in reversed(range(len(messages))):
            if messages[index]["role"] == "user" and _is_a_request(_text(messages[index])):
                return index
        return -1

    @property
    def message(self) -> str:
        """The newest user message."""
        return _text(self.messages[self._newest]) if self._newest >= 0 else ""

    @property
    def history(self) -> list[Message]:
        """What came before the newest user message, less the system prompt."""
        return [
            m for m in self.messages[: self._newest] if m["role"] not in ("system", "developer")
        ]

    @property
    def results(self) -> list[str]:
        """What tools have returned since the newest user message."""
        return [_text(m) for m in self.messages[self._newest + 1 :] if m["role"] == "tool"]

    @property
    def step(self) -> int:
        return sum(bool(m.get("tool_calls")) for m in self.messages[self._newest + 1 :])


class Hold:
    """A place where the model waits. As a string, it is its own marker."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.arrivals = 0
        self._released: Future[None] = Future()
        self._released.set_running_or_notify_cancel()  # One waiter cannot cancel it for the rest.

    def __str__(self) -> str:
        return f"[[hold {self.name}]]"

    async def reached(self, times: int = 1, timeout: float = PATIENCE) -> None:
        await until(lambda: self.arrivals >= times, f"the model to reach {self}", timeout)

    def release(self) -> None:
        if not self._released.done():
            self._released.set_result(None)

    async def wait(self) -> None:
        self.arrivals += 1
        await asyncio.wrap_future(self._released)


class ScriptedModel:
    """`improvise` writes the script for a message that has none. `record=False` keeps nothing."""

    def __init__(self, improvise: Callable[[Request], str] | None = None, record: bool = True):
        self.url = ""
        self.requests: list[Request] = []  # The agent's own calls.
        self.side_requests: list[Request] = []  # Titles, smart approval and compression.
        self.verdict = "ESCALATE"  # What smart approval is told; or APPROVE, or DENY.
        self._improvise = improvise
        self._record = record
        self._lock = threading.Lock()
        self._holds: dict[str, Hold] = {}
        self._queued: list[tuple[str, str]] = []
        self._playing: dict[str, tuple[int, str]] = {}
        self._numbers = itertools.count(1)

    def __enter__(self) -> Self:
        self._thread = LoopThread("scripted model")
        self._runner = self._thread.submit(self._listen()).result()
        self.url = f"http://{HOST}:{self._runner.addresses[0][1]}/v1"
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.submit(self._runner.cleanup()).result()
        self._thread.close()

    def queue(self, phrase: str, markers: str) -> None:
        """Play `markers` for the next message that holds `phrase`, whatever else it holds."""
        with self._lock:
            self._queued.append((phrase, markers))

    def hold(self, name: str | None = None) -> Hold:
        name = name or f"gate-{next(self._numbers)}"
        with self._lock:
            return self._holds.setdefault(name, Hold(name))

    def find(self, phrase: str) -> list[Request]:
        """Each call, a step each, whose newest user message holds `phrase`."""
        return [request for request in self.requests if phrase in request.message]

    async def heard(self, phrase: str, step: int = 0, timeout: float = PATIENCE) -> Request:
        """The first call at `step` whose newest user message holds `phrase`, once there is one."""
        return await until(
            lambda: next((each for each in self.find(phrase) if each.step == step), None),
            f"the model to hear {phrase!r} at step {step}",
            timeout,
        )

    def reset(self) -> None:
        """Let every held call go, and forget all."""
        with self._lock:
            for hold in self._holds.values():
                hold.release()
            self._holds, self._queued, self._playing = {}, [], {}
            self.requests, self.side_requests = [], []
            self.verdict = "ESCALATE"

    async def reply(self, body: dict[str, Any]) -> Step:
        """The step that answers a request. Any event loop may call this."""
        request = Request(body)
        if self._record:
            (self.requests if request.tools else self.side_requests).append(request)
        if not request.tools:
            return self._aside(request)
        steps = script.parse(self._script_for(request))
        step = steps[min(request.step, len(steps) - 1)]
        step.calls = [_as_offered(call, request) for call in step.calls]
        for name in step.holds:
            await self.hold(name).wait()
        # Hermes asks again after an error or an empty answer, and must then get the same.
        if step.text and not (step.calls or step.failure or step.is_cut):
            self._playing.pop(request.message, None)
        if step.text and script.LAST_RESULT in step.text:
            result = "".join(request.results[-1:])
            return replace(step, text=step.text.replace(script.LAST_RESULT, result))
        return step

    def _script_for(self, request: Request) -> str:
        message = request.message
        with self._lock:
            if playing := self._playing.get(message):
                if request.step or playing[0] == len(request.history):
                    return playing[1]
                del self._playing[message]
            for entry in self._queued:
                if request.step == 0 and entry[0] in message:
                    self._queued.remove(entry)
                    self._playing[message] = (len(request.history), entry[1])
                    return entry[1]
        words = script.spoken(message)
        if self._improvise and not script.has_markers(words):
            return self._improvise(request)
        return words

    def _aside(self, request: Request) -> Step:
        if "APPROVE, DENY, or ESCALATE" in request.system:
            return Step(text=self.verdict)
        if "title" in request.system[:200].lower():
            # Hermes refuses a title that another session has.
            return Step(text=f"{TITLE} {next(self._numbers)}")
        return Step(text=SUMMARY)

    async def _listen(self) -> web.AppRunner:
        app = web.Application(client_max_size=64 << 20)
        app.router.add_post("/v1/chat/completions", self._complete)
        app.router.add_get("/v1/models", _list_models)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, HOST, 0).start()
        return runner

    async def _complete(self, http: web.Request) -> web.StreamResponse:
        body = await http.json()
        step = await self.reply(body)
        if step.failure:
            error = {"message": "scripted failure", "type": "scripted_error"}
            return web.json_response({"error": error}, status=step.failure)
        head = {"id": "scripted", "created": int(time.time()), "model": body.get("model", NAME)}
        read, written = step.tokens
        usage = {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
        }
        finish = "length" if step.is_cut else "tool_calls" if step.calls else "stop"
        said: Message = {"role": "assistant"}
        if step.thinking:
            said["reasoning_content"] = step.thinking
        calls = {"tool_calls": self.tool_calls(step)} if step.calls else {}
        if not body.get("stream"):
            message = said | calls | {"content": step.text}
            choices = [{"index": 0, "message": message, "finish_reason": finish}]
            return web.json_response(
                head | {"object": "chat.completion", "choices": choices, "usage": usage}
            )
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})

        async def send(delta: Message, reason: str | None = None, **more: Any) -> None:
            choices = [{"index": 0, "delta": delta, "finish_reason": reason}]
            chunk = head | {"object": "chat.completion.chunk", "choices": choices} | more
            await response.write(f"data: {json.dumps(chunk)}\n\n".encode())

        with contextlib.suppress(ConnectionError):  # Hermes hangs up on a run that is stopped.
            await response.prepare(http)
            await send(said)
            async for delta in paced(step):
                await send({"content": delta})
            if calls:
                await send(calls)
            await send({}, finish, usage=usage)
            await response.write(b"data: [DONE]\n\n")
        return response

    def tool_calls(self, step: Step) -> list[Message]:
        return [
            {
                "index": index,
                "id": f"call_{next(self._numbers)}",
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
            }
            for index, call in enumerate(step.calls)
        ]


def _as_offered(call: Call, request: Request) -> Call:
    """Make a call in the way that this Hermes offers its tool, if it does."""
    names = call.name.split("|")
    for name in names:
        if name in request.tools:
            return Call(name, call.arguments)
        if name in request.deferred_tools:
            return Call("tool_call", {"calls": [{"name": name, "arguments": call.arguments}]})
    return Call(names[0], call.arguments)


async def paced(step: Step) -> AsyncIterator[str]:
    """A step's words, at its rate if it has one."""
    began = time.monotonic()
    for number, delta in enumerate(step.deltas()):
        if step.rate and (number % 100 == 99 or began + number / step.rate > time.monotonic()):
            await asyncio.sleep(began + number / step.rate - time.monotonic())
        yield delta


async def _list_models(_: web.Request) -> web.Response:
    listed = {"id": NAME, "object": "model", "pricing": PRICING}
    return web.json_response({"object": "list", "data": [listed]})
