"""A room, a Hermes and a bridge that crashes, all moved a step at a time by one seeded dice.

The turn core, the store and `Turns` are the real ones. Time, both servers and all I/O are played.
"""

import contextlib
import random
from dataclasses import dataclass, field
from types import SimpleNamespace

from chips_hermes.bridge.hooks import Hooks
from chips_hermes.bridge.turns import Turns
from chips_hermes.bridge.work import errands
from chips_hermes.chips import ids
from chips_hermes.chips.outgoing import AFTER_THE_END
from chips_hermes.hermes import events as hermes
from chips_hermes.hermes.client import Away, Refused
from chips_hermes.store.records import Room
from chips_hermes.store.state import Store
from chips_hermes.turn import core, effects, happenings
from chips_hermes.turn.state import Phase, Request

ROOM = "room"
PATIENCE = 60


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
        self.steered = []

    def start(self, words, key):
        if self.modern and key in self.keys:
            return self.keys[key]
        run = Run(f"run{len(self.runs)}", words, self.dice.randrange(4))
        self.runs[run.id], self.keys[key] = run, run.id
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
            run.ended = hermes.Ended(status=status, output=self.dice.choice(["Yes", "MEDIA:/a"]))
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


class Bridge(Turns):
    """Keeps each effect as a generator that the world moves on, in place of a task."""

    def __init__(self, world, store):
        self.world, self.store = world, store
        courier = SimpleNamespace(send=self.keep)
        super().__init__(SimpleNamespace(store=self.store, courier=courier, hooks=Hooks()))
        self.job, self.errands = None, []

    def keep(self, room, *events):
        for event in events:
            self.store.outbox.add(room, event.idempotency_key, event.model_dump(mode="json"))
        self.world.maybe(Crash(), 0.004)  # In the middle of a transaction.

    def _act(self, room, move):
        if move.turn.phase is Phase.OVER:
            self.job = None
        for effect in move.effects:
            if isinstance(effect, effects.Job):
                self.job = (move.turn.id, self.do(effect))
            elif isinstance(effect, effects.Errand):
                self.errands.append((move.turn.id, effect))

    def do(self, effect):
        if isinstance(effect, effects.Start):
            yield from self.start()
        elif isinstance(effect, effects.Follow):
            yield from self.follow(effect.fresh)
        elif isinstance(effect, effects.Gather):
            yield happenings.Gathered(("It was not sent.",))
        else:
            yield happenings.Tallied(hermes.Spent(model="m", input_tokens=1))

    def start(self):
        world, modern = self.world, self.world.hermes.modern
        unsure = self.current(ROOM).phase is Phase.ASKING
        while not unsure:
            told = list(self.store.rooms[ROOM].notes)
            yield happenings.Asking(3600 * modern, modern, len(told))
            turn = self.current(ROOM)
            first = [self.store.queue.request(turn.entry)] * (turn.leg == 0)
            world.bodies[turn.id, turn.leg] = told + first + turn.words
            if not world.unlucky():
                break
            yield happenings.Deferred("Hermes is busy.", world.now + 600)
        turn = self.current(ROOM)
        key = (turn.id, turn.leg)
        first = [self.store.queue.request(turn.entry)] * (turn.leg == 0)
        words = world.bodies.get(key) or self.store.rooms[ROOM].notes + first + turn.words
        if not modern and world.unlucky():
            world.in_doubt += words
            yield happenings.Accepted(None)
        run = world.hermes.start(words, key)
        yield None
        yield happenings.Accepted(run if modern or not world.unlucky() else None)

    def follow(self, fresh):
        world, turn = self.world, self.current(ROOM)
        run = world.hermes.runs.get(turn.run or world.hermes.keys.get((turn.id, turn.leg)))
        if run is None:
            yield hermes.Ended(status="unknown")
        streaming = turn.run and (fresh or world.hermes.modern)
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
            ask = turn.run and world.hermes.asked_last(run)
            alone = world.hermes.modern or len(run.waiting) + len(run.results) == 1
            polled = {"polled": True, "seq": None} | ({} if alone else {"command": ""})
            yield ask.model_copy(update=polled) if ask else None
        yield run.ended or hermes.Ended(status="lost")

    def move_on(self):
        if self.job:
            turn, job = self.job
            if happening := next(job):
                self.feed(ROOM, happening, turn)

    def run_an_errand(self):
        if not self.errands:
            return
        turn, effect = self.errands.pop(self.world.dice.randrange(len(self.errands)))
        doer = {effects.Halt: errands.halt, effects.Hand: errands.hand}.get(type(effect))
        line = SimpleNamespace(client=self.world.hermes)
        work = SimpleNamespace(seat=SimpleNamespace(line=line), in_order=contextlib.nullcontext())
        work.is_halting = bool((now := self.current(ROOM)) and now.halting_since)
        try:
            (doer or errands.answer)(work, effect).send(None)
        except StopIteration as done:
            if done.value:
                self.world.outcomes.append((turn, done.value))

    def tick(self):
        turn = self.current(ROOM)
        if turn and (due := core.due(turn)) is not None and due <= self.world.now:
            self.feed(ROOM, happenings.Tick())


class World:
    def __init__(self, seed, path):
        self.dice, self.path, self.now, self.calm = random.Random(seed), path, 1000.0, False
        self.hermes, self.chips = Hermes(self, modern=seed % 2 == 1), Chips()
        self.messages, self.steers, self.stream = [], [], []
        self.bodies, self.in_doubt, self.outcomes, self.crashes = {}, [], [], 0
        self.bridge = Bridge(self, Store(path))
        self.bridge.store.rooms.save(Room(ROOM, "agent", "space", "session"))

    def unlucky(self, chance=0.1):
        return not self.calm and self.dice.random() < chance

    def maybe(self, error, chance=0.05):
        if self.unlucky(chance):
            raise error

    def play(self, moves):
        mishaps = [self.crash, self.sleep, self.hermes.restart, self.answer_in_hermes]
        people = [self.say, self.say, self.steer, self.stop, *[self.decide] * 12]
        for _ in range(moves):
            pool = mishaps if self.unlucky(0.02) else people if self.unlucky(0.15) else self.routine
            self.step(self.dice.choice(pool))
        self.calm = True
        for _ in range(5000):
            if self.is_at_rest():
                return
            for action in (*self.routine, self.decide):
                self.step(action)
        raise AssertionError(f"A turn hangs: {self.bridge.current(ROOM)!r}")

    @property
    def routine(self):
        bridge = self.bridge
        mine = [bridge.move_on, bridge.move_on, bridge.run_an_errand, bridge.tick, self.conclude]
        return [*mine, self.hear, self.deliver, self.deliver, self.let_hermes_work]

    def is_at_rest(self):
        store = self.bridge.store
        return not (self.stream or store.queue.rooms() or store.outbox.rooms())

    def step(self, action):
        self.now += 0.02
        try:
            action()
        except Crash:
            self.crash()

    def crash(self):
        self.crashes += 1
        store = self.bridge.store
        if self.crashes % 4 == 0:  # Opening the file is most of the time that a play takes.
            store.close()
            store = Store(self.path)
        self.outcomes, self.bridge = [], Bridge(self, store)
        turn = self.bridge.current(ROOM)
        if turn and turn.phase is Phase.ASKING and not self.hermes.modern:
            self.in_doubt += turn.words
        self.step(self.bridge.resume)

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
            turn, outcome = self.outcomes.pop(0)
            self.bridge.feed(ROOM, outcome, turn)

    def say(self):
        self.messages.append(ids.derive("run", len(self.messages)))
        request = Request(turn=self.messages[-1], at=self.now, goal="Go", words=self.messages[-1])
        self.stream.append(lambda: self.bridge.add(self.bridge.store.rooms[ROOM], request))

    def running(self):
        return next((run for run, state in self.chips.state.items() if state == "running"), None)

    def steer(self):
        words, mode = f"<steer {len(self.steers)}>", self.dice.choice(["steer", "interrupt"])
        request = Request(turn=ids.derive("run", words), at=self.now, goal="Go", words=words)

        def route():
            turn, bridge = self.bridge.current(ROOM), self.bridge
            if turn is None or turn.stopped:
                bridge.add(bridge.store.rooms[ROOM], request)
            elif bridge.store.past.add_turn(request.turn, ROOM, self.now):
                bridge.feed(ROOM, happenings.Steered(request.turn, words, mode))

        if self.running():
            self.steers.append((words, request.turn))
            self.stream.append(route)

    def stop(self):
        if run := self.running():
            self.chips.state[run] = "cancelled"
            self.chips.endings.append(run)
            self.stream.append(lambda: self.bridge.feed(ROOM, happenings.Stopped(), run))

    def decide(self):
        if pending := [card for card in self.chips.cards if card not in self.chips.decisions]:
            card = self.dice.choice(pending)
            decision = self.dice.choice(["approved", "approved", "denied", "edited", "expired"])
            self.chips.decisions[card], run = decision, self.chips.cards[card][0]

            def route():
                if not self.bridge.feed(ROOM, happenings.Decided(card, decision), run):
                    self.chips.outcomes.setdefault(card, "skipped")

            self.stream.append(route)

    def hear(self):
        if self.stream:
            with self.bridge.store.transaction():
                self.stream[0]()
            if not self.unlucky():  # Otherwise it is heard again.
                self.stream.pop(0)

    def deliver(self):
        for _, event in self.bridge.store.outbox.waiting(ROOM, 1):
            self.chips.take(event)
            if not self.unlucky():  # Otherwise the ack is lost.
                self.bridge.store.outbox.remove(event["idempotency_key"])
