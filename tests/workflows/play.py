"""Runs the engine by itself. Its state goes through JSON at each input, as through a crash."""

from collections import defaultdict

from chips_hermes.features.workflows import engine
from chips_hermes.features.workflows import messages as m
from chips_hermes.features.workflows.state import Run, Step


def stored(record):
    return type(record).model_validate_json(record.model_dump_json(exclude_defaults=True))


class Play:
    def __init__(self, design, text="", consent=""):
        self.design, self.now, self.effects = design, 1000.0, []
        self.run, self.steps = Run(id="r", conversation="c", name="test"), defaultdict(Step)
        self.feed(m.Begin(text, consent))

    def feed(self, given):
        self.run = stored(self.run)
        self.steps = defaultdict(Step, {name: stored(step) for name, step in self.steps.items()})
        effects = engine.advance(self.design, self.run, self.steps, given, self.now)
        self.effects += effects
        return effects

    def all(self, kind, node=None):
        found = (each for each in self.effects if isinstance(each, kind))
        return [each for each in found if node is None or each.node == node]

    def reply(self, node, text="", error=""):
        self.feed(m.TurnEnded(node, self.all(m.StartTurn, node)[-1].serial, text, error=error))

    def answer(self, node, answer, words=""):
        self.feed(m.Answered(node, answer, "cli", self.now, words))

    def wait(self, seconds):
        self.now += seconds
        for node in list(self.design.nodes):
            self.feed(m.Due(node))

    def having(self, status):
        return {name for name in self.design.nodes if self.steps[name].status == status}
