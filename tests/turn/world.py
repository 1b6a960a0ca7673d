"""A room, a Hermes and a bridge that crashes, all moved a step at a time by one seeded dice.

The turn core, the state, the driver and the controls are the real ones, so each request and each
answer leaves on the core's own permit. Time, both servers and all I/O are played.
"""

import contextlib
import random
from dataclasses import dataclass, field
from types import SimpleNamespace

from chips_hermes.base.clock import Clock
from chips_hermes.bridge.directory.records import Conversation
from chips_hermes.bridge.turns.effects import control
from chips_hermes.bridge.turns.effects.context import TurnContext
from chips_hermes.bridge.turns.release import Release
from chips_hermes.chips import ids
from chips_hermes.chips.outgoing import AFTER_THE_END
from chips_hermes.hermes import events as hermes
from chips_hermes.hermes import runs
from chips_hermes.hermes.client import Away, Refused
from chips_hermes.turn import core, effects, inputs, replies
from chips_hermes.turn.request import Request
from chips_hermes.turn.state import Phase
from tests.store.parts import Parts

ROOM = "room"
PATIENCE = 60
RACE = "cannot import name 'AIAgent'"


class Crash(BaseException):
    pass


@dataclass
class Run:
    """In Hermes."""

    id: str
    words: list[str]
    steps: int
    events: list = field(default_factory=list)
    waiting: list = field(default_factory=list)  # Asks, oldest first.
    results: list = field(default_factory=list)  # Of the open calls, told when all have one.
    stopping: bool = False
    forgotten: bool = False
    ended: hermes.Ended | None = None


class Hermes:
    """0.22 if `modern`, and else 0.19, whose asks have no ids and whose runs repeat."""

    def __init__(self, world, modern):
        self.world, self.dice, self.modern = world, world.dice, modern
        self.runs, self.keys, self.executed, self.allowed_here = {}, {}, [], set()
        self.steered, self.traces = [], {}

    def start(self, words, key, trace):
        """Start a run. `trace` stands for the mark in its input, by which it can be found."""
        if self.modern and key in self.keys:
            return self.keys[key]
        assert not self.world.is_held(trace[0]), "a paused turn started a run"
        run = Run(f"run{len(self.runs)}", words, self.dice.randrange(4))
        self.runs[run.id], self.traces[trace] = run, run.id
        if key:
            self.keys[key] = run.id
        return run.id

    def emit(self, run, event):
        stamp = {"seq": len(run.events) if self.modern else None, "timestamp": self.world.now}
        run.events.append(event.model_copy(update=stamp))

    def work(self, run):
        self.world.now += 0.1
        for ask in [a for a in run.waiting if run.stopping or a.deadline <= self.world.now]:
            self.settle(run, ask, allow=False)
        if run.waiting:
            return
        if run.results:
            for failed in run.results:
                self.emit(run, hermes.ToolCompleted(tool="terminal", error=failed))
            run.results = []
        elif run.stopping or not run.steps:
            status = (
                "cancelled" if run.stopping else self.dice.choice(["completed"] * 5 + ["failed"])
            )
            output, first = self.dice.choice(["Yes", "MEDIA:/a"]), not run.events
            error = self.dice.choice(["", RACE]) if status == "failed" else ""
            run.ended = hermes.Ended(status=status, output=output, error=error, first=first)
            stopped_early = run.stopping and self.dice.random() < 0.5
            if first and (error or stopped_early):  # The model never had its words.
                self.world.in_doubt += run.words
                run.words = []
            self.emit(run, run.ended)
        else:
            run.steps -= 1
            commands = [f"do {run.id}.{run.steps}.{n}" for n in range(self.dice.choice([1, 1, 2]))]
            self.emit(run, hermes.Words(text=f"About to {commands[0]}"))
            for command in commands:
                self.emit(run, hermes.ToolStarted(tool="terminal", preview=command))
            for command in commands:
                named = command if self.modern else None
                times = {"deadline": self.world.now + PATIENCE, "patience": PATIENCE}
                self.emit(run, hermes.Asked(command=command, request_id=named, **times))
                run.waiting.append(run.events[-1])

    def settle(self, run, ask, allow):
        run.waiting.remove(ask)
        run.results.append(not allow)
        self.executed += [ask.command] * allow

    def answer(self, run, choice, request_id=None, every=False):
        for ask in [a for a in run.waiting if a.deadline <= self.world.now]:
            self.settle(run, ask, allow=False)
        asks = [ask for ask in run.waiting if request_id in (None, ask.request_id)]
        asks = asks if every else asks[:1]
        if not asks:
            raise Refused(409, "Nothing waits.")
        self.emit(run, hermes.Responded(choice=choice, request_id=request_id, resolved=len(asks)))
        for ask in asks:
            self.settle(run, ask, allow=choice != "deny")

    def asked_last(self, run):
        return run.events[-1] if run.events and isinstance(run.events[-1], hermes.Asked) else None

    async def call(self, method, path, json=None):
        run_id, _, route = path.removeprefix("/v1/runs/").partition("/")
        run = self.runs[run_id]
        if run.ended or run.forgotten:
            raise Refused(404, "It is over.")
        if method == "GET":
            ask = self.asked_last(run)
            waiting = {"status": "waiting_for_approval", "last_event": "approval.request"}
            return waiting | {"updated_at": ask.timestamp} if ask else {"status": "running"}
        self.world.maybe(Away("The request was lost."))
        if route == "stop":
            run.stopping = True
        elif route == "steer":
            self.steered.append(json["input"])
        else:
            self.answer(run, json["choice"], json.get("request_id"), json.get("all", False))
        self.world.maybe(Away("The answer was lost."))
        self.world.maybe(Crash())
        return {}

    def restart(self):
        for run in self.runs.values():
            run.forgotten = True

    @property
    def going(self):
        return [run for run in self.runs.values() if not (run.ended or run.forgotten)]


class Chips:
    """Holds each event to Chips's rules for a run."""

    def __init__(self):
        self.keys, self.state, self.goals, self.endings = {}, {}, {}, []
        self.steps, self.cards, self.decisions, self.outcomes, self.replies = {}, {}, {}, {}, {}

    def take(self, event):
        kind, run, key = event["type"], event["run_id"], event["idempotency_key"]
        if key in self.keys:
            assert self.keys[key] == kind, f"{key} names two events"
            return
        self.keys[key] = kind
        if kind == "run.started":
            assert run not in self.state
            self.state[run], self.goals[run] = "running", event["goal"]
        if self.state[run] == "cancelled" and kind not in AFTER_THE_END:
            return  # It crossed a Stop.
        assert self.state[run] == "running" or kind in AFTER_THE_END, f"{kind} after the end"
        if kind == "step.log":
            self.steps[run, event["step_id"]] = event["status"]
        elif kind == "approval.request":
            self.cards[event["approval_id"]] = (run, event["action"]["input"]["command"])
        elif kind == "approval.executed":
            assert event["approval_id"] in self.decisions, "an outcome with no decision"
            self.outcomes[event["approval_id"]] = event["outcome"]
        elif kind == "message.post":
            self.replies.setdefault(run, []).append(event["text"])
        elif kind in ("run.completed", "run.failed"):
            assert "started" not in [s for (of, _), s in self.steps.items() if of == run]
            self.state[run] = kind
            self.endings.append(run)
        assert kind != "approval.resolved", "only a person closes a card that matters"


class WorldClock(Clock):
    def __init__(self, world):
        self.world = world

    def now(self):
        return self.world.now


CONTROLS = {
    effects.StopRun: control.stop,
    effects.SteerRun: control.steer,
    effects.AnswerApproval: control.answer,
}


def at_once(coroutine):
    """Give the result of a coroutine that never waits, as none does in this world."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        return done.value
    raise AssertionError(f"{coroutine} waited")


class Bridge:
    """Keeps each job as a generator that the world moves on, in place of a task."""

    def __init__(self, world, parts):
        self.world, self.parts, self.turns = world, parts, parts.turns
        self.job, self.controls = None, []
        self.turns.carry_out = self.carry_out
        parts.outbox.send = self.send

    @property
    def turn(self):
        return self.turns.current(ROOM)

    @property
    def notes(self):
        return self.parts.conversations[ROOM].notes

    @property
    def releases(self):
        return self.parts.db.rows("SELECT id, body FROM tasks WHERE kind = ?", Release.kind)

    def send(self, conversation, *events):
        type(self.parts.outbox).send(self.parts.outbox, conversation, *events)
        self.world.maybe(Crash(), 0.004)  # In the middle of a transaction.

    def context(self, turn):
        agent = SimpleNamespace(connection=SimpleNamespace(client=self.world.hermes))
        workplaces = SimpleNamespace(context=lambda _: agent)
        return TurnContext(self.turns, self.parts.conversations, workplaces, ROOM, turn)

    def carry_out(self, _, transition):
        context = self.context(transition.turn.id)
        if transition.turn.phase is Phase.OVER:
            self.job = None
        for effect in transition.effects:
            if isinstance(effect, effects.Job):
                self.job = (context, self.do(context, effect))
            elif isinstance(effect, effects.Control):
                self.controls.append((context, effect))

    def do(self, context, effect):
        if isinstance(effect, effects.StartRun):
            yield from self.start(context)
        elif isinstance(effect, effects.RepeatRequest):
            yield from self.post(context)
        elif isinstance(effect, effects.FollowRun):
            yield from self.follow(effect.fresh)
        elif isinstance(effect, effects.CollectFiles):
            yield inputs.FilesCollected(replies.compose("It was not sent."))
        elif isinstance(effect, effects.Hold):
            while True:
                yield None
        else:
            turn, known = context.turn, self.world.hermes
            if turn.run.was_cut_off and (run := known.runs.get(turn.run.id)):
                yield inputs.SessionRead(has_request=bool(run.words))
            yield inputs.UsageRead(hermes.Spent(model="m", input_tokens=1))

    def start(self, context):
        world, modern = self.world, self.world.hermes.modern
        while True:
            with self.parts.db.transaction():
                told = [] if context.turn.run.false_starts else self.notes
                said_since = context.turn.next_words
                context.feed(inputs.Asking(3600 * modern, modern, len(told)))
                turn = context.turn
                first = [context.request.words] * (turn.run.index == 0)
                if turn.run.false_starts:
                    asked = (turn.id, turn.run.index)
                    world.bodies[asked] = world.bodies[asked] + said_since
                else:
                    world.bodies[turn.id, turn.run.index] = told + first + turn.run.words
            yield None
            yield from self.post(context)

    def post(self, context):
        """Ask for the run, if the core permits it. Goes on only after a `Deferred`."""
        world, run = self.world, (context.id, context.turn.run.index)
        permit = context.ask(effects.SendRequest, inputs.AboutToSend(world.hermes.modern))
        lost = inputs.AnswerLost("Hermes did not answer.", world.now + 600)
        if permit is None:
            yield None
        elif world.unlucky():
            yield inputs.Deferred("Hermes is busy.", world.now + 600)
        elif world.unlucky():
            yield lost
        elif not context.turn.run.in_doubt and world.unlucky(0.03):
            world.hermes.start(world.bodies[run], None, run)
            yield inputs.Postponed("Hermes is restarting.")
        else:
            started = world.hermes.start(world.bodies[run], permit.idempotency_key, run)
            yield None
            yield lost if world.unlucky() else inputs.Accepted(started)

    def follow(self, fresh):
        world, turn = self.world, self.turn
        asked = (turn.id, turn.run.index)
        run = world.hermes.runs.get(turn.run.id or world.hermes.traces.get(asked))
        if run is None:
            world.in_doubt += world.bodies[asked]
            yield hermes.Ended(status="unknown")
        streaming = turn.run.id and (fresh or world.hermes.modern)
        at = 0  # A resumed stream repeats what was heard.
        while streaming and not run.forgotten:
            if at < len(run.events):
                at += 1
                yield run.events[at - 1]
            else:
                yield None
            streaming = not world.unlucky(0.02)
        yield hermes.StreamLost()
        while not (run.ended or run.forgotten):
            ask = turn.run.id and world.hermes.asked_last(run)
            alone = world.hermes.modern or len(run.waiting) + len(run.results) == 1
            polled = {"polled": True, "seq": None} | ({} if alone else {"command": ""})
            yield ask.model_copy(update=polled) if ask else None
        yield run.ended or hermes.Ended(status="lost")

    def move_on(self):
        if self.job:
            context, job = self.job
            if given := next(job):
                context.feed(given)

    def run_a_control(self):
        if not self.controls:
            return
        context, effect = self.controls.pop(self.world.dice.randrange(len(self.controls)))
        if outcome := at_once(CONTROLS[type(effect)](context, effect)):
            self.world.outcomes.append((context, outcome))

    def release_runs(self):
        """Take each run that a turn left behind a step towards its end, as the task queue does."""
        for row, body in self.releases:
            if at_once(runs.release(self.world.hermes, Release.model_validate_json(body).run)):
                self.parts.db.rows("DELETE FROM tasks WHERE id = ?", row)

    def tick(self):
        turn = self.turn
        if turn and (due := core.due(turn)) is not None and due <= self.world.now:
            self.turns.feed(ROOM, inputs.Tick())


class World:
    def __init__(self, seed, path):
        self.dice, self.path, self.now, self.calm = random.Random(seed), path, 1000.0, False
        self.hermes, self.chips = Hermes(self, modern=seed % 2 == 1), Chips()
        self.messages, self.steers, self.stream = [], [], []
        self.paused, self.pauses = [], 0
        self.bodies, self.in_doubt, self.outcomes, self.crashes = {}, [], [], 0
        self.bridge = Bridge(self, Parts(path, WorldClock(self)))
        conversation = Conversation(id=ROOM, agent="agent", space="space", session="session")
        self.bridge.parts.conversations.save(conversation)

    def unlucky(self, chance=0.1):
        return not self.calm and self.dice.random() < chance

    def maybe(self, error, chance=0.05):
        if self.unlucky(chance):
            raise error

    def play(self, moves):
        mishaps = [self.crash, self.sleep, self.hermes.restart, self.answer_in_hermes]
        people = [
            self.say,
            self.say,
            self.steer,
            self.stop,
            self.pause,
            self.resume,
            *[self.decide] * 12,
        ]
        for _ in range(moves):
            pool = mishaps if self.unlucky(0.02) else people if self.unlucky(0.15) else self.routine
            self.step(self.dice.choice(pool))
        self.calm = True
        for _ in range(5000):
            if self.is_at_rest():
                return
            for action in (*self.routine, self.decide, self.resume, self.bridge.release_runs):
                self.step(action)
        raise AssertionError(f"A turn hangs: {self.bridge.turn!r}")

    @property
    def routine(self):
        bridge = self.bridge
        mine = [bridge.move_on, bridge.move_on, bridge.run_a_control, bridge.tick, self.conclude]
        return [*mine, self.hear, self.deliver, self.deliver, self.let_hermes_work]

    def is_at_rest(self):
        parts = self.bridge.parts
        busy = self.stream or parts.outbox.conversations() or self.bridge.releases
        return parts.queue.is_empty() and not busy

    def step(self, action):
        self.now += 0.02
        try:
            action()
        except Crash:
            self.crash()

    def crash(self):
        self.crashes += 1
        parts = self.bridge.parts
        if self.crashes % 4 == 0:  # Opening the file is most of the time that a play takes.
            parts.close()
            parts = Parts(self.path, WorldClock(self))
        self.outcomes, self.bridge = [], Bridge(self, parts)
        self.step(self.bridge.turns.resume)

    def sleep(self):
        self.now += self.dice.choice([5, PATIENCE - 3, PATIENCE - 1, PATIENCE + 10])

    def let_hermes_work(self):
        for run in self.hermes.going:
            self.hermes.work(run)

    def answer_in_hermes(self):
        """Without ids, an answer given there at the same instant is a limit that the docs state."""
        for run in self.hermes.going if self.hermes.modern else ():
            if run.waiting:
                self.hermes.allowed_here.add(run.waiting[0].command)
                with contextlib.suppress(Refused):
                    self.hermes.answer(run, "once", run.waiting[0].request_id)

    def conclude(self):
        if self.outcomes:
            context, outcome = self.outcomes.pop(0)
            context.feed(outcome)

    def say(self):
        self.messages.append(ids.derive("run", len(self.messages)))
        request = Request(turn=self.messages[-1], at=self.now, goal="Go", words=self.messages[-1])
        self.stream.append(lambda: self.bridge.turns.add(ROOM, request))

    def running(self):
        return next((run for run, state in self.chips.state.items() if state == "running"), None)

    def steer(self):
        words, mode = f"<steer {len(self.steers)}>", self.dice.choice(["steer", "interrupt"])
        request = Request(turn=ids.derive("run", words), at=self.now, goal="Go", words=words)

        def route():
            turn, parts = self.bridge.turn, self.bridge.parts
            if turn is None or turn.stopped:
                parts.turns.add(ROOM, request)
            elif parts.history.add_turn(request.turn, ROOM, self.now):
                parts.turns.feed(ROOM, inputs.Steered(request.turn, words, mode))

        if self.running():
            self.steers.append((words, request.turn))
            self.stream.append(route)

    def stop(self):
        if run := self.running():
            self.chips.state[run] = "cancelled"
            self.chips.endings.append(run)
            self.stream.append(lambda: self.bridge.turns.feed(ROOM, inputs.Stopped(), run))

    def pause(self):
        if (run := self.running()) and run not in self.paused:
            self.paused.append(run)
            self.pauses += 1
            self.stream.append(lambda: self.bridge.turns.feed(ROOM, inputs.Paused(), run))

    def resume(self):
        if self.paused:
            run = self.paused.pop()
            self.stream.append(lambda: self.bridge.turns.feed(ROOM, inputs.Unpaused(), run))

    def is_held(self, turn):
        """Say whether the bridge has heard a turn's Pause, and had not sent its request by then."""
        current = self.bridge.turn
        return current and current.id == turn and current.paused and not current.run.paused

    def decide(self):
        if pending := [card for card in self.chips.cards if card not in self.chips.decisions]:
            card = self.dice.choice(pending)
            decision = self.dice.choice(["approved", "approved", "denied", "edited", "expired"])
            self.chips.decisions[card], run = decision, self.chips.cards[card][0]

            def route():
                if not self.bridge.turns.feed(ROOM, inputs.Decided(card, decision), run):
                    self.chips.outcomes.setdefault(card, "skipped")

            self.stream.append(route)

    def hear(self):
        if self.stream:
            with self.bridge.parts.db.transaction():
                self.stream[0]()
            if not self.unlucky():  # Otherwise it is heard again.
                self.stream.pop(0)

    def deliver(self):
        for event in self.bridge.parts.outbox.waiting(ROOM, 1):
            self.chips.take(event)
            if not self.unlucky():  # Otherwise the ack is lost.
                self.bridge.parts.outbox.remove(event["idempotency_key"])
