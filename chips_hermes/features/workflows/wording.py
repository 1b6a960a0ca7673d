"""What a room is told of a run, and how anyone's text is shown there or in a terminal."""

import json
import shlex
from collections.abc import Mapping

from chips_hermes.base.display import printable, quoted
from chips_hermes.chips.text import block, clean, code, in_brief, plain
from chips_hermes.errors import BridgeError
from chips_hermes.features.workflows import engine
from chips_hermes.features.workflows.design import NO, Design, Node
from chips_hermes.features.workflows.state import Gate, Run, Step


class Voice:
    """Words things for a terminal."""

    prefix = "chips-hermes workflow"

    def plain(self, text: str, limit: int = 1000) -> str:
        """Show one line of anyone's prose."""
        return printable(in_brief(text, limit))

    def code(self, text: str) -> str:
        return printable(text)

    def block(self, text: str) -> str:
        return "\n".join(map(printable, text.expandtabs().splitlines()))

    def as_json(self, value: object) -> str:
        return self.block(json.dumps(value, ensure_ascii=False, indent=2))

    def command(self, *words: str) -> str:
        return self.code(f"{self.prefix} {shlex.join(words)}")


class _RoomVoice(Voice):
    """Words things for a room, where anyone's text is neither Markdown nor a mention."""

    prefix = "!workflow"

    def plain(self, text: str, limit: int = 1000) -> str:
        return plain(text, limit)

    def code(self, text: str) -> str:
        return code(text, 500)

    def block(self, text: str) -> str:
        return block(text)

    def as_json(self, value: object) -> str:
        """Write each @ as an escape, so that what is copied from the room is the same JSON."""
        text = clean(json.dumps(value, ensure_ascii=False, indent=2))
        return block(text.replace("@", r"\u0040"))


ROOM = _RoomVoice()


def cost(usd: float, tokens: int) -> str:
    dollars = f"${usd:.4f}".rstrip("0").rstrip(".") if usd >= 0.00005 else ""
    return ", ".join(filter(None, [dollars, f"{tokens:,} tokens" if tokens else ""]))


def ending(run: Run) -> str:
    """Give the last words of a run in Chips."""
    which = f"The workflow {run.name} (run {run.id})"
    spent = f" It has used {used}." if (used := cost(run.usd, run.tokens)) else ""
    if error := run.error:
        why = ROOM.plain(f"{error.msg.rstrip('.')}. {error.hint or ''}", 2000)
        again = ROOM.command("retry", run.id)
        return f"{which} failed at {ROOM.code(error.node_id)}: {why}{spent} To go on, send {again}."
    if run.status == "awaiting_approval":
        return f"{which} waits for an answer.{spent}"
    state = "is done" if run.status == "done" else f"was {run.status}"
    return f"{which} {state}. {ROOM.plain(run.ending)}".rstrip() + spent


def at_issue(steps: Mapping[str, Step], step: Step, gate: Gate) -> str:
    """Give what a gate is to decide on: its context, and all that it would pass on."""
    given = {name: steps[name].output for name in step.sources if steps[name].output != ""}
    shown = engine.text_of(given, fenced=False)
    files = ", ".join(file.name for file in engine.files_of(steps, step.sources))
    parts = [gate.context, "" if shown in gate.context else shown, files and f"Files: {files}"]
    return "\n\n".join(filter(None, parts))


def choices(design: Design, run: Run, node: Node, step: Step) -> str:
    """Say what a card's two buttons do, and how any other answer is given."""
    if node.type == "trigger":
        return "Approve starts the run. Deny ends it, and nothing is done."

    def does(answer: str) -> str:
        if answer in node.redo and step.redone < engine.MOST_REDOS:
            return f"sends it back to {quoted(node.redo[answer])}, with your reason"
        if answer == NO and not design.awaits(node.id, NO):
            return "ends the run"
        return f"goes on with the answer {quoted(answer)}"

    first, denial = node.answers[0], engine.denial_of(node, step)
    words = f"Approve {does(first)}. Deny {does(denial)}."
    if others := [each for each in engine.answers_of(node, step) if each not in (first, denial)]:
        command = shlex.join(["approve", run.id, node.id])
        words += f" For another answer, send: {ROOM.prefix} {command} {'|'.join(others)}"
    return words


def spent(run: Run, name: str, gate: Gate, answers: list[str], *, by_rule: bool) -> str:
    why = "Chips did not take its card"
    if by_rule:
        why = "A rule in Chips answered its card, but only a person can"
    command = ROOM.command("approve", run.id, name, answers[0])
    return (
        f"The workflow `{run.name}` still waits: {ROOM.plain(gate.question, 300)} {why}. "
        f"To answer, send {command}. The answers are {', '.join(map(ROOM.code, answers))}."
    )


def not_waiting(run: Run, node: Node | None, step: Step) -> BridgeError:
    if run.error and run.error.msg == engine.APPROVAL_TIMED_OUT:
        cause = f"It is too late: the run {run.id} failed, as its approval timed out."
        return BridgeError(cause, "Retry the run to be asked again.")
    if node and node.type == "approval" and step.status == "done":
        return BridgeError(f"That gate has been answered already, with {quoted(step.output)}.")
    if run.is_over:
        return BridgeError(f"It is too late: the run {run.id} has ended, as {run.status}.")
    if step.gate:
        return BridgeError("That card is out of date.", "Answer the gate's newest one.")
    return BridgeError(f"The run {run.id} is not waiting at that gate.")


def not_an_answer(answer: str, taken: list[str], *, used_up: bool) -> BridgeError:
    cause = f"{quoted(answer)} is not an answer of that gate."
    if used_up:
        cause = f"That gate has sent its work back {engine.MOST_REDOS} times, which is the limit."
    return BridgeError(cause, f"Use one of: {', '.join(taken)}.")


def undelivered(run: Run, step: Step, serial: int) -> str:
    delivery = next(each for each in step.deliveries if each.serial == serial)
    state = "may not have reached" if delivery.ok is None else "did not reach"
    return (
        f"The output {ROOM.code(step.node)} of the workflow `{run.name}` {state} "
        f"{ROOM.code(delivery.target)}. {ROOM.plain(delivery.detail)}\n\n"
        f"To read it, send {ROOM.command('status', run.id)}. To send it again, send "
        f"{ROOM.command('retry', run.id, '--from', step.node)}."
    )
