"""A design that has been found valid, in the form that the engine reads."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from chips_hermes.features.workflows.conditions import Condition
from chips_hermes.features.workflows.values import Reference, Template

YES, NO = "yes", "no"


@dataclass(frozen=True)
class Node:
    """The trigger or a step. Its fields have the file's names, and each type uses its own."""

    id: str
    type: str
    after: tuple[str, ...] = ()
    when: Mapping[str, str | bool] = field(default_factory=dict)
    join: str = "all"

    trigger_mode: str = ""
    schedule: str = ""
    timezone: str = ""
    missed: str = "once"

    prompt: Template = field(default_factory=Template)
    profile: str = ""
    model: str = ""
    schema: dict[str, Any] | None = None
    inputs: tuple[Reference, ...] = ()
    timeout: float | None = None
    retries: int = 0

    expression: Condition | None = None

    question: Template = field(default_factory=Template)
    context: Template = field(default_factory=Template)
    options: tuple[str, ...] = ()
    timeout_minutes: int | None = None
    on_timeout: str = "reject"
    approvers: tuple[str, ...] = ()
    redo: Mapping[str, str] = field(default_factory=dict)

    send_to: str = ""  # One of Hermes's channels, however the file named it.

    @property
    def answers(self) -> tuple[str, ...]:
        """List an approval's answers. The first is Approve's, and `no` is always among them."""
        options = self.options or (YES,)
        return options if NO in options else (*options, NO)

    def answer_like(self, words: str) -> str | None:
        """Find the answer that someone means, in whatever case they wrote it."""
        wanted = words.strip().casefold()
        return next((answer for answer in self.answers if answer.casefold() == wanted), None)

    @cached_property
    def needs(self) -> tuple[str, ...]:
        """List the nodes that must end first: its parents, and those whose values it names."""
        named = [*self.inputs, *(self.expression.references if self.expression else ())]
        for template in (self.prompt, self.question, self.context):
            named += template.references
        return tuple(dict.fromkeys([*self.after, *(reference.node for reference in named)]))


@dataclass(frozen=True)
class Design:
    document: dict[str, Any]  # As it was saved, with its notes and unknown keys.
    nodes: dict[str, Node]  # With no notes.
    name: str = ""
    title: str = ""
    description: str = ""
    budget_usd: float | None = None
    budget_tokens: int | None = None

    @cached_property
    def trigger(self) -> Node:
        return next(node for node in self.nodes.values() if node.type == "trigger")

    @cached_property
    def followers(self) -> dict[str, list[Node]]:
        """Give, for each node, those that need it."""
        found: dict[str, list[Node]] = {name: [] for name in self.nodes}
        for node in self.nodes.values():
            for needed in node.needs:
                found[needed].append(node)
        return found

    @property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(node.send_to for node in self.nodes.values() if node.send_to))

    def downstream(self, names: Iterable[str]) -> set[str]:
        """Give these nodes, and every one that depends on any of them."""
        found = set(names)
        unseen = list(found)
        while unseen:
            for follower in self.followers[unseen.pop()]:
                if follower.id not in found:
                    found.add(follower.id)
                    unseen.append(follower.id)
        return found

    def awaits(self, gate: str, answer: str) -> bool:
        """Say whether any step's `when` names this answer."""
        return any(follower.when.get(gate) == answer for follower in self.followers[gate])
