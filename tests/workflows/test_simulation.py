"""Random graphs, played in a random order with crashes, end as a plain evaluator says."""

import random
from collections import Counter

import pytest

from chips_hermes.features.workflows import messages as m
from tests.workflows.designs import agent, condition, design, gate, output
from tests.workflows.play import Play


def random_graph(dice):
    """Make the steps, parents first, and what each agent will say or each person answer."""
    steps, says, outcomes = [], {"start": "5"}, {}
    for number in range(dice.randint(1, 14)):
        name, known = f"n{number}", ["start", *(step["id"] for step in steps)]
        parents = dice.sample(known, min(dice.choice([0, 1, 1, 1, 2, 2, 3]), len(known)))
        when = {
            p: dice.choice(outcomes[p]) for p in parents if p in outcomes and dice.random() < 0.6
        }
        after, rest = " ".join(parents), {"when": when, "join": dice.choice(["all", "any"])}
        kind = dice.choice(["agent", "agent", "condition", "gate", "output"])
        if kind == "agent":
            steps.append(agent(name, after, retries=1, **rest))
            says[name] = str(dice.randint(0, 9))
        elif kind == "condition":
            read = dice.choice([each for each in says if says[each].isdigit()])
            steps.append(condition(name, after, f"out.{read} != {dice.choice('55' + says[read])}"))
            steps[-1] |= rest
            outcomes[name] = [True, False]
        elif kind == "gate":
            options = dice.choice([[], ["left", "right"]])
            steps.append(gate(name, after, options=options, **rest))
            outcomes[name] = [*(options or ["yes"]), "no"]
            says[name] = dice.choice(outcomes[name] + outcomes[name][:-1])
        else:
            steps.append(output(name, after, send_to=dice.choice(["", "slack"]), **rest))
    return steps, says


def evaluate(steps, says):
    """Give each output, from top to bottom, or None if the run is rejected."""
    values, passes, goes_on = {"start": "5"}, {"start": {"start": "5"}}, {"start": True}
    for step in steps:
        name, when = step["id"], step["when"]
        ran = [
            parent
            for parent in step["after"]
            if parent in values
            and (values[parent] == when[parent] if parent in when else goes_on[parent])
        ]
        if step["after"] and not (ran if step["join"] == "any" else ran == step["after"]):
            continue
        passes[name] = {key: value for parent in ran for key, value in passes[parent].items()}
        goes_on[name] = True
        if step["type"] == "agent":
            values[name], passes[name] = says[name], {name: says[name]}
        elif step["type"] == "condition":
            left, _, right = step["expression"].removeprefix("out.").split()
            values[name] = goes_on[name] = values.get(left) != right
        elif step["type"] == "approval":
            values[name], goes_on[name] = says[name], says[name] != "no"
            if says[name] == "no" and all(other["when"].get(name) != "no" for other in steps):
                return None
        else:
            values[name] = passes[name]
    return values


class World:
    """Answers the engine's effects in any order, and repeats old news as a restart does."""

    def __init__(self, dice, steps, says):
        self.dice, self.says, self.play = dice, says, Play(design(*steps), "5")
        self.owed, self.heard, self.read = [], [], 0
        self.sends, self.finished, self.died = Counter(), Counter(), set()

    def run(self):
        for _ in range(2000):
            for effect in self.play.effects[self.read :]:
                self.take(effect)
            self.read = len(self.play.effects)
            if self.play.run.is_over and not self.owed:
                return
            self.move()
        raise AssertionError("The run never ended.")

    def take(self, effect):
        match effect:
            case m.StartTurn(node, serial) if node not in self.died and self.dice.random() < 0.2:
                self.died.add(node)
                self.owed.append(m.TurnEnded(node, serial, error="Hermes went down."))
            case m.StartTurn(node, serial):
                assert not self.finished[node], "A step that had ended was run again."
                self.owed.append(m.TurnEnded(node, serial, self.says[node]))
            case m.Ask(node):
                self.owed.append(m.Answered(node, self.says[node], "cli", 0))
            case m.PrepareSend(node, serial):
                self.owed.append(m.AboutToSend(node, serial))
            case m.Post(node):
                self.sends[node] += 1
            case m.Report(node, "done"):
                self.finished[node] += 1

    def move(self):
        play, roll = self.play, self.dice.random()
        if roll < 0.05 and not play.run.is_over:
            play.feed(m.Cancel("Stopped."))
            play.feed(m.Retry())
        elif roll < 0.3 and self.heard:
            self.give(self.dice.choice(self.heard))
        elif roll < 0.4 or not self.owed:
            play.wait(1)
        else:
            self.give(self.owed.pop(self.dice.randrange(len(self.owed))))

    def give(self, given):
        self.heard.append(given)
        if any(isinstance(effect, m.Send) for effect in self.play.feed(given)):
            self.sends[given.node] += 1
            crashed = self.dice.random() < 0.3
            self.owed.append(given if crashed else m.Sent(given.node, given.serial, True, "sent"))


@pytest.mark.parametrize("batch", range(4))
def test_a_run_ends_as_the_plain_evaluator_says_with_nothing_lost_or_done_twice(batch):
    endings = Counter()
    for seed in range(batch * 100, batch * 100 + 100):
        dice = random.Random(seed)
        steps, says = random_graph(dice)
        world, expected = World(dice, steps, says), evaluate(steps, says)
        world.run()
        play = world.play
        endings[play.run.status] += 1
        assert set(world.sends.values()) | set(world.finished.values()) <= {0, 1}, seed
        assert (play.run.running, play.run.waiting) == (0, 0), seed
        assert play.run.status == ("rejected" if expected is None else "done"), seed
        if expected:
            assert {name: play.steps[name].output for name in play.having("done")} == expected, seed
            assert play.having("skipped") == play.design.nodes.keys() - expected.keys(), seed
            outputs = {step["id"] for step in steps if step["type"] == "output"}
            assert world.sends.keys() == {name for name in outputs if expected.get(name)}, seed
    assert endings["done"] > 50 and endings["rejected"] > 5
