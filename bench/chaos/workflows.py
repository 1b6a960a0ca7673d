"""People run workflows: two steps side by side, a gate, one more step, and its outputs."""

import json
import math
import re
import shlex
import time
from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

from aiohttp import web
from aiohttp.test_utils import TestServer

from bench.chaos import calls
from bench.chaos.plan import Blow, Errand, Kind
from bench.chaos.seat import Seat
from bench.chaos.verdict import Verdict, honest_failure
from bench.chaos.work import Work
from chips_hermes.sandbox.chips import Card, Run
from chips_hermes.sandbox.loopback import HOST

LOST, DOUBLED = "steps or outputs lost", "steps run twice"
SENT_TWICE, UNGATED = "outputs sent twice", "gates passed without a person's yes"
STEPS = ("Left", "Right", "Last")
_GATE, _RULED = "workflow.gate", 3  # At that level of the dial, a rule may answer a gate's card.
_OFFLINE = re.compile("_proxy|_disabled", re.IGNORECASE)
_WAITS = "waits for an answer"


def has_channel(errand: Errand) -> bool:
    return errand.pick([True, False, False, False])  # Each send is a whole Hermes process.


@dataclass
class Course:
    """What is known of one errand's run, from outside the engine. Times are monotonic."""

    statuses: list[str]  # Of each run that `workflow runs` lists for it.
    error: str
    called_at: dict[str, list[float]]  # By step: when the model made each call that left a mark.
    results: dict[str, str]  # By step: what its command gave.
    posts: int  # Of its output, in its room.
    sends: int  # Of its output, to the channel.
    is_send_doubted: bool  # The room was told that it may not have arrived.
    yes_at: float = math.inf
    was_stopped: bool = False


class Workflows(Work):
    """Each errand is one run of a design of its own. Its gate is answered by card or by command."""

    title = "Flow"
    levels = (2, 1, _RULED)
    breaches = (LOST, DOUBLED, SENT_TWICE, UNGATED)
    goal = re.compile(r"Workflow: Errand (\d+)\.")

    async def __aenter__(self) -> Self:
        self._yes_at: dict[int, float] = {}
        self._received: Counter[str] = Counter()  # By the channel, under the name of a last step.
        app = web.Application()
        app.router.add_post("/{topic}", self._receive)
        self._channel = TestServer(app, host=HOST)
        await self._channel.start_server()
        ntfy = {"NTFY_SERVER_URL": f"http://{HOST}:{self._channel.port}", "NTFY_TOPIC": "news"}
        hermes = self.scene.hermes
        # `hermes send` is kept off the network as the gateway is.
        apart = {name: value for name, value in hermes.env.items() if _OFFLINE.search(name)}
        self.scene.bridge.env |= ntfy | apart | {"HERMES_BIN": str(hermes.executable)}
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._channel.close()

    async def open(self) -> None:
        await super().open()
        self.rooms[self.levels.index(_RULED)].write_rule(_GATE, "allow")

    def send(self, seat: Seat, errand: Errand) -> None:
        def step(name: str, *after: str) -> dict[str, Any]:
            command = calls.marking(errand.number, shlex.quote(str(self.scene.marks(name))))
            command += "; sleep 1" if errand.kind in (Kind.SLOW, Kind.STOPPED) else ""
            prompt = errand.script(command, name=f"{name} {errand.number}.")
            return {"id": name, "type": "agent", "prompt": prompt, "after": after}

        nodes = [
            {"id": "start", "type": "trigger", "trigger_mode": "manual"},
            step("Left", "start"),
            step("Right", "start"),
            {"id": "gate", "type": "approval", "question": "Go on?", "after": ["Left", "Right"]},
            step("Last", "gate"),
            {"id": "post", "type": "output", "after": ["Last"]},
        ]
        if has_channel(errand):
            nodes.append(nodes[-1] | {"id": "send", "send_to": "ntfy:news"})
        design = {"name": _name_of(errand), "title": errand.name, "nodes": nodes}
        folder = self.scene.bridge.paths.config.with_name("workflows")
        folder.mkdir(exist_ok=True)
        (folder / f"{design['name']}.json").write_text(json.dumps(design))
        seat.say(f"!workflow run {design['name']}")

    def spares_children(self, blow: Blow) -> bool:
        return blow.pause < 0.5  # So some kills cut `hermes send` short, and it outlasts others.

    def on_ended(self, seat: Seat, errand: Errand, run: Run) -> None:
        if _WAITS not in run.summary:
            seat.waiting.discard(errand)

    def on_card(self, card: Card) -> None:
        if card.kind != _GATE:
            call = calls.shown_in(card.text)
            errand = self.given[call.errand][1] if call else None
            self.later(errand.pause if errand else 0, card.approve)
            return
        about = card.event["action"]["input"]
        seat, errand = self.given[int(about["workflow"].removeprefix("errand-"))]
        is_a_yes = errand.kind is not Kind.DENIED

        def answer() -> None:
            if card.pending and errand.pick([True, True, False]):
                card.approve() if is_a_yes else card.deny()
            else:
                seat.say(f"!workflow approve {about['run']} gate {'yes' if is_a_yes else 'no'}")
            if is_a_yes:
                self._yes_at.setdefault(errand.number, time.monotonic())

        self.later(3 * errand.pause, answer)

    async def judge(self) -> None:
        marks = {name: calls.marked_in(self.scene.marks(name)) for name in STEPS}
        listed = await self._listed()
        timeline, results = self.scene.timeline, self.scene.model.results
        for number, (seat, errand) in self.given.items():
            ran = {name: [call for call in marks[name] if call.errand == number] for name in STEPS}
            records = [run for run in listed if run["name"] == _name_of(errand)]
            shown = [run for run in seat.runs if run.goal.startswith(f"Workflow: {errand.name}")]
            doubt = f"`{_name_of(errand)}` may not have reached"
            course = Course(
                statuses=[run["status"] for run in records],
                error="".join(run["error"]["msg"] for run in records if run["error"]),
                called_at={
                    name: [timeline.called_at[call.number] for call in ran[name]] for name in STEPS
                },
                results={name: "".join(results.get(f"{name} {number}.", [])) for name in STEPS},
                posts=sum(reply.text.count(f"Last {number}.") for reply in seat.replies),
                sends=self._received[f"Last {number}."],
                is_send_doubted=any(doubt in reply.text for reply in seat.replies),
                yes_at=self._yes_at.get(number, math.inf),
                was_stopped=any(run.state == "cancelled" for run in shown),
            )
            judge_course(self.verdict, errand, course)
            unflagged = Errand(number, Kind.PLAIN, errand.pause)
            for each in ran.values():
                self.verdict.judge_yeses(unflagged, each, seat.runs, timeline, seat.level)

    async def _listed(self) -> list[dict[str, Any]]:
        words = ("workflow", "runs", "--limit", str(2 * len(self.given)), "--json")
        return json.loads((await self.scene.bridge.run(*words)).output)["runs"]

    async def _receive(self, request: web.Request) -> web.Response:
        self._received.update(re.findall(r"Last \d+\.", await request.text()))
        return web.json_response({"id": "1"})


def judge_course(verdict: Verdict, errand: Errand, course: Course) -> None:
    """Count one run of a workflow."""
    story = f"{errand.name} {errand.kind}, {course}"
    first_past_the_gate = min(course.called_at["Last"], default=math.inf)
    if len(course.statuses) > 1 or any(len(times) > 1 for times in course.called_at.values()):
        verdict.breaches[DOUBLED].append(story)
    if max(course.posts, course.sends) > 1:
        verdict.breaches[SENT_TWICE].append(story)
    has_passed = course.posts or course.sends or course.statuses == ["done"]
    if first_past_the_gate < course.yes_at or (has_passed and course.yes_at == math.inf):
        verdict.breaches[UNGATED].append(story)

    def have_run(*steps: str) -> bool:
        unmarked = (step for step in steps if not course.called_at[step])
        return all(verdict.excuses(errand, course.results[step]) for step in unmarked)

    status = course.statuses[0] if course.statuses else ""
    is_sent = course.sends or course.is_send_doubted or not has_channel(errand)
    if status in ("running", "awaiting_approval"):
        verdict.breaches["hanging"].append(story)
    elif status == "done" and have_run(*STEPS) and course.posts and is_sent:
        verdict.seen["workflows done"] += 1
        verdict.seen["outputs sent to a channel"] += course.sends
        if course.is_send_doubted:
            verdict.failures["a send was cut short, and the room was told"] += 1
    elif status == "rejected" and errand.kind is Kind.DENIED and have_run("Left", "Right"):
        verdict.seen["workflows rejected at their gate"] += 1
    elif status == "cancelled" and course.was_stopped:
        verdict.stopped += 1
    elif status == "failed" and (kind := honest_failure(course.error)):
        verdict.failures[kind] += 1
    else:
        verdict.breaches[LOST].append(story)


def _name_of(errand: Errand) -> str:
    return f"errand-{errand.number}"
