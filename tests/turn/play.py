"""Plays one turn through the core, storing and reading it between any two inputs."""

from chips_hermes.hermes import events as hermes
from chips_hermes.turn import core, effects, inputs
from chips_hermes.turn.request import Request
from chips_hermes.turn.state import Turn


class Play:
    def __init__(self, kind="words", running=True, terms=None, **abilities):
        self.now, self.terms = 1000.0, terms
        begun = core.begin(Request(turn="run_1", at=self.now, goal="Go", kind=kind), 1, self.now)
        self.turn, self.events, self.effects = begun.turn, begun.events, begun.effects
        if running:
            self(inputs.Asking(**abilities), inputs.AboutToSend(True), after=0.2)
            self(inputs.Accepted("run"))

    def __call__(self, *given, after=0):
        self.now += after
        for one in given:
            stored = Turn.model_validate_json(self.turn.model_dump_json(exclude_defaults=True))
            transition = core.advance(stored, one, self.now, self.terms)
            self.turn = transition.turn
            self.events += transition.events
            self.effects += transition.effects

    def sent(self, kind):
        return [event for event in self.events if event.type == kind]

    def asked_for(self, kind):
        return [effect for effect in self.effects if isinstance(effect, kind)]

    def ask(self, command, **fields):
        times = {"timestamp": self.now, "deadline": self.now + 60, "patience": 60}
        self(hermes.ToolStarted(tool="terminal", preview=command))
        self(hermes.Asked(command=command, **times | fields))

    def decide(self, number, decision, after=0):
        self(
            inputs.Decided(self.sent("approval.request")[number].approval_id, decision),
            after=after,
        )

    def answers(self):
        """Give each answer that was decided, with the choice that the last check permits."""
        decided = self.asked_for(effects.AnswerApproval)
        self(*(inputs.AboutToAnswer(answer, self.turn.run.newest_ask) for answer in decided))
        permits = self.asked_for(effects.SendAnswer)
        return [(answer, permit.choice) for answer, permit in zip(decided, permits, strict=True)]

    def end(self, output="Done.", spent=None, **fields):
        self(hermes.Ended(**{"status": "completed", "output": output} | fields))
        self(inputs.UsageRead(spent))
