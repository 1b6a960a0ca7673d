"""Reads a design's document, and finds all that is wrong with it at once."""

import dataclasses
import difflib
import graphlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from chips_hermes.base import jsonfile
from chips_hermes.base.display import quoted
from chips_hermes.base.textfile import LARGEST
from chips_hermes.errors import BridgeError, ConfigError
from chips_hermes.features.workflows import fields, schemas
from chips_hermes.features.workflows.design import NO, Design, Node
from chips_hermes.features.workflows.values import Names

MOST_NODES = 500
DEEPEST = 32
_DEEPEST_PARSED = 500  # Up to here, what is too deep is still told by its node and field.
_MOST_TOLD = 1000
_MOST_SUGGESTED = 200
_MOST_IN_SCHEMAS = 10_000
_OF_A_NODE = {each.name for each in dataclasses.fields(Node)}
_JOINED = re.compile(r"\s(and|or|&&|\|\|)\s+out\.")


class Defect(NamedTuple):
    node: str  # Empty for the design as a whole.
    field: str
    msg: str

    def __str__(self) -> str:
        node = f"node {quoted(self.node)}" if self.node else ""
        place = ", ".join(filter(None, [node, self.field and f"field {quoted(self.field)}"]))
        return f"{place}: {self.msg}" if place else self.msg


@dataclass
class Verdict:
    """What validation found. There is a `design` only if there are no defects."""

    design: Design | None = None
    defects: list[Defect] = field(default_factory=list)
    warnings: list[Defect] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        return {
            "valid": self.design is not None,
            "defects": [defect._asdict() for defect in self.defects],
            "warnings": [warning._asdict() for warning in self.warnings],
        }

    def require(self, name: str) -> Design:
        """Give the design, or raise BridgeError with its first defects."""
        if self.design is None:
            found = " ".join(map(str, self.defects[:5]))
            raise BridgeError(f"The workflow {name} is not valid. {found}", "Correct it.")
        return self.design


def unreadable(error: BridgeError) -> Verdict:
    return Verdict(defects=[Defect("", "", str(error))])


def parse(text: str, source: str) -> dict[str, Any]:
    """Read a design's JSON as people save it. Raises ConfigError."""
    if len(text.encode(errors="replace")) > LARGEST:
        raise ConfigError(f"{source} is larger than the limit of 1 MiB.")
    return jsonfile.parse_object(text, source, deepest=_DEEPEST_PARSED)


def check_text(text: str, source: str, *, name: str = "", rename: bool = False) -> Verdict:
    """Check a design as people save it. `name` is for one that has none, or with `rename` any."""
    try:
        document = parse(text, source)
    except ConfigError as error:
        return unreadable(error)
    if name and (rename or _is_unset(document.get("name"))):
        document = {"name": name} | document | {"name": name}
    return check(document)


def check(document: dict[str, Any]) -> Verdict:
    return _Checker().check(document)


def _is_unset(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _check_plain(value: Any) -> None:
    """Raise ValueError for what cannot be stored, or be shown as JSON."""
    nests = isinstance(value, dict | list)
    if nests and any(depth > DEEPEST for _, depth in schemas.parts(value)):
        raise ValueError(f"It is nested deeper than the limit of {DEEPEST} levels.")
    try:
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    except UnicodeError:
        raise ValueError("It holds half of a character, such as \\ud83d. Remove that.") from None
    except ValueError:
        raise ValueError("It holds NaN or an endless number. Remove that.") from None


def _storable(name: str) -> str:
    return name[:200].encode(errors="replace").decode()


class _Checker:
    """Gathers the defects and warnings of one document."""

    def __init__(self) -> None:
        self._verdict = Verdict()
        self._suggested = 0
        self._schemas: dict[str, str] = {}  # What is wrong with each, if anything.
        self._in_schemas = 0

    def check(self, document: dict[str, Any]) -> Verdict:
        own = {name: value for name, value in document.items() if name != "nodes"}
        read = self._fields("", own, fields.OF_A_DESIGN)
        if _is_unset(document.get("name")):
            self._defect("", "name", f"It is missing. {fields.NAME_RULE}")
        listed = document.get("nodes")
        if not (isinstance(listed, list) and listed):
            self._defect("", "nodes", "It must be a list with a trigger and at least one step.")
        elif len(listed) > MOST_NODES:
            self._defect("", "nodes", f"It has {len(listed):,} nodes. The limit is {MOST_NODES}.")
        else:
            design = Design(document, self._nodes(listed), **read)
            self._check_order(design)
            if not self._verdict.defects:
                self._verdict.design = design
        return self._verdict

    def _defect(self, node: str, name: str, words: str) -> None:
        if len(self._verdict.defects) < _MOST_TOLD:
            self._verdict.defects.append(Defect(_storable(node), _storable(name), words))

    def _warn(self, node: str, name: str, words: str) -> None:
        if len(self._verdict.warnings) < _MOST_TOLD:
            self._verdict.warnings.append(Defect(_storable(node), _storable(name), words))

    def _nearest(self, wrong: str, known: Iterable[str], cutoff: float = 0.6) -> str:
        self._suggested += 1
        if self._suggested > _MOST_SUGGESTED:
            return ""
        short = [each for each in known if len(each) <= 60]
        found = difflib.get_close_matches(wrong[:60].lower(), short, 1, cutoff)
        return f" The nearest is {quoted(found[0])}." if found else ""

    def _fields(
        self, node: str, given: dict[str, Any], readers: dict[str, fields.Reader]
    ) -> dict[str, Any]:
        read = {}
        for name, value in given.items():
            try:
                _check_plain(name)
                _check_plain(value)
                if name not in readers:
                    nearest = self._nearest(name, readers, 0)
                    self._warn(node, name, f"This key is not known, and does nothing.{nearest}")
                elif not _is_unset(value):
                    read[name] = readers[name](value)
            except ValueError as error:
                self._defect(node, name, str(error))
        return read

    # Each node by itself

    def _nodes(self, listed: list[Any]) -> dict[str, Node]:
        given: dict[str, dict[str, Any]] = {}
        for number, entry in enumerate(listed, 1):
            if not isinstance(entry, dict):
                self._defect("", "nodes", f"Node {number} must be an object, between {{ and }}.")
            elif not isinstance(name := entry.get("id"), str) or not name.strip():
                self._defect("", "id", f"Node {number} needs an id, as text.")
            elif name in given:
                self._defect(name, "id", "Two nodes have this id. Change one.")
            else:
                given[name] = entry
        types = {name: _type_of(entry) for name, entry in given.items()}
        runnable = dict.fromkeys(name for name in given if types[name] != "note")
        readers = fields.of_nodes(Names(runnable))
        nodes = {name: self._node(name, types[name], given[name], readers) for name in given}
        self._check_counts([nodes[name] for name in runnable])
        return {name: self._linked(nodes[name], nodes) for name in runnable}

    def _node(
        self, name: str, kind: str, given: dict[str, Any], readers: dict[str, dict[str, Any]]
    ) -> Node:
        if kind not in readers:
            self._defect(name, "type", f"It must be one of: {', '.join(readers)}.")
            return Node(name, "")
        read = self._fields(name, given, readers[kind])
        if (required := fields.REQUIRED.get(kind)) and _is_unset(given.get(required)):
            self._defect(name, required, f"It is missing. Every {kind} needs one.")
        if kind in ("note", "trigger") and read.pop("after", None):
            self._defect(name, "after", f"A {kind} comes after nothing. Remove this.")
        if kind == "output":
            self._read_target(name, given, read)
        if schema := read.get("schema"):
            self._check_schema(name, schema)
        if read.get("trigger_mode") == "schedule" and _is_unset(given.get("schedule")):
            self._warn(name, "schedule", "It is missing, so the schedule cannot be turned on.")
        if "on_timeout" in read and _is_unset(given.get("timeout_minutes")):
            self._warn(name, "on_timeout", "It does nothing without timeout_minutes.")
        if (condition := read.get("expression")) and _JOINED.search(condition.bare):
            self._warn(name, "expression", "All after the comparison is one text. Use two nodes.")
        read |= {"id": name, "type": kind}
        return Node(**{key: value for key, value in read.items() if key in _OF_A_NODE})

    def _read_target(self, name: str, given: dict[str, Any], read: dict[str, Any]) -> None:
        deliver, target = read.get("deliver"), read.get("target")
        if deliver and _is_unset(given.get("target")) and "send_to" not in read:
            self._defect(name, "target", "It is missing. Name a platform, or platform:chat.")
        elif deliver == "channel" and target and ":" not in target:
            self._defect(name, "target", "A channel is platform:chat, as in telegram:123456.")
        elif deliver and target and read.setdefault("send_to", target) != target:
            self._defect(name, "send_to", "It differs from target. Remove one.")
        elif target and _is_unset(given.get("deliver")):
            self._warn(name, "target", "Without deliver, nothing is sent there. Use send_to.")

    def _check_schema(self, name: str, schema: dict[str, Any]) -> None:
        if (text := json.dumps(schema)) not in self._schemas:
            self._schemas[text] = ""
            self._in_schemas += sum(1 for _ in schemas.parts(schema))
            try:
                if self._in_schemas > _MOST_IN_SCHEMAS:
                    raise ValueError(f"A design's schemas may hold {_MOST_IN_SCHEMAS:,} values.")
                schemas.check(schema)
            except (ValueError, OverflowError, RecursionError) as error:
                self._schemas[text] = str(error)
        if self._schemas[text]:
            self._defect(name, "schema", self._schemas[text])

    # The nodes together

    def _check_counts(self, nodes: list[Node]) -> None:
        triggers = [node for node in nodes if node.type == "trigger"]
        if not triggers:
            self._defect("", "nodes", 'There is no trigger. Add a node of the type "trigger".')
        for extra in triggers[1:]:
            self._defect(extra.id, "type", "A design has only one trigger. Remove this one.")
        if len(triggers) == len(nodes):
            self._defect("", "nodes", "There is no step. Add one, such as an agent.")

    def _linked(self, node: Node, nodes: dict[str, Node]) -> Node:
        """Give a node with only its sound links, and each outcome as its parent spells it."""
        after = []
        for parent in node.after:
            if parent not in nodes:
                nearest = self._nearest(parent, nodes)
                self._defect(node.id, "after", f"No node has the id {quoted(parent)}.{nearest}")
            elif nodes[parent].type == "note":
                self._defect(node.id, "after", f"{quoted(parent)} is a note, which is no step.")
            else:
                after.append(parent)
        when, parents = {}, set(after)
        for parent, value in node.when.items():
            if parent not in parents:
                self._defect(node.id, "when", f'{quoted(parent)} is not among those in "after".')
            elif (outcome := self._outcome(node.id, "when", nodes[parent], value)) is not None:
                when[parent] = outcome
        redo = {}
        for answer, step in node.redo.items():
            if step not in nodes or nodes[step].type != "agent":
                self._defect(node.id, "redo", f"{quoted(step)} is not an agent of this design.")
            elif (outcome := self._outcome(node.id, "redo", node, answer)) is not None:
                redo[str(outcome)] = step
        return replace(node, after=tuple(after), when=when, redo=redo)

    def _outcome(self, node: str, name: str, of: Node, value: str | bool) -> str | bool | None:
        written = str(value).strip().lower()
        if of.type == "condition" and written in ("true", "false"):
            return written == "true"
        if of.type == "approval" and (answer := of.answer_like(str(value))):
            return answer
        outcomes = {"condition": "true, false", "approval": ", ".join(of.answers)}.get(of.type)
        words = f"{quoted(of.id)} is neither a condition nor an approval, so it has no outcomes."
        if outcomes:
            words = (
                f"{quoted(written)} is not an outcome of {quoted(of.id)}. Use: {outcomes[:300]}."
            )
        self._defect(node, name, words)
        return None

    def _check_order(self, design: Design) -> None:
        graph = {name: node.needs for name, node in design.nodes.items()}
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            circle = error.args[1]
            named = " → ".join(map(quoted, circle[:20]))
            self._defect(circle[0], "after", f"These steps wait for each other in a cycle: {named}")
        downstream: dict[str, set[str]] = {}
        for gate in (node for node in design.nodes.values() if node.type == "approval"):
            for step in gate.redo.values():
                if step not in downstream:
                    downstream[step] = design.downstream([step])
                if gate.id not in downstream[step]:
                    self._defect(gate.id, "redo", f"{quoted(step)} does not come before this step.")
            self._check_routes(design, gate)

    def _check_routes(self, design: Design, gate: Node) -> None:
        going_on = [each for each in gate.options if each != NO and each not in gate.redo]
        routed = any(gate.id in follower.when for follower in design.followers[gate.id])
        if len(going_on) > 1 and not routed:
            words = (
                'Every option leads to the same steps. To tell them apart, use "when" or "redo".'
            )
            self._warn(gate.id, "options", words)


def _type_of(entry: dict[str, Any]) -> str:
    kind = entry.get("type")
    return kind.strip().lower() if isinstance(kind, str) else ""
