"""Every change of a run, as a reducer with no I/O and no clock.

    pending -> running | waiting -> done | failed
       '-----> skipped

`advance` changes the run and the steps that it is given, and returns the effects that go with the
change. The caller stores all three together. It touches only the steps that an input reaches, so
a step costs the same in a design of any size.
"""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from chips_hermes.base.display import quoted
from chips_hermes.features.workflows import messages as m
from chips_hermes.features.workflows import prompts, schemas
from chips_hermes.features.workflows.design import NO, YES, Design, Node
from chips_hermes.features.workflows.state import Delivery, Failure, File, Gate, Run, Status, Step
from chips_hermes.features.workflows.values import Reference, Unusable, as_text

MOST_REDOS = 5
ROOM = "room"
APPROVAL_TIMED_OUT = "approval timed out"
_MOST_CORRECTIONS = 2
_AFTER_A_RATE_LIMIT, _BEFORE_A_RETRY = 15.0, 1.0
_CONSENT_LASTS = 3 * 24 * 3600
_ENDED, _GOING = ("done", "skipped"), ("running", "waiting")
_UNKNOWN = "The bridge stopped while sending it, so it was not sent again. It may have arrived."


def advance(
    design: Design, run: Run, steps: Mapping[str, Step], given: m.Input, now: float
) -> list[m.Effect]:
    """Apply one input. `steps` gives a pending step for a node that has none yet."""
    change = _Change(design, run, steps, now)
    if not run.is_over or isinstance(given, _EVEN_AFTER_THE_END):
        _TABLE[type(given)](change, given)
    change.proceed()
    return change.effects


def answers_of(node: Node, step: Step) -> list[str]:
    """List the answers that a gate still takes."""
    used_up = step.redone >= MOST_REDOS
    return [each for each in node.answers if each == NO or not (used_up and each in node.redo)]


def denial_of(node: Node, step: Step) -> str:
    """Give the answer that a card's Deny stands for."""
    return next(iter(node.redo), NO) if step.redone < MOST_REDOS else NO


def text_of(values: Mapping[str, Any], *, fenced: bool = True) -> str:
    """Put outputs into words for people: one as it is, and several under their steps' ids."""
    texts = {
        name: f"```json\n{as_text(value)}\n```"
        if fenced and isinstance(value, dict | list)
        else as_text(value)
        for name, value in values.items()
    }
    if len(texts) == 1:
        return next(iter(texts.values()))
    return "\n\n".join(f"**{name}**\n\n{text}" for name, text in texts.items())


def files_of(steps: Mapping[str, Step], names: Iterable[str]) -> tuple[File, ...]:
    found = {(file.name, file.sha256): file for name in names for file in steps[name].files}
    return tuple(found.values())


class _Change:
    """One input's work on one run."""

    def __init__(self, design: Design, run: Run, steps: Mapping[str, Step], now: float) -> None:
        self.design, self.run, self.steps, self.now = design, run, steps, now
        self.effects: list[m.Effect] = []
        self._ready: deque[Node] = deque()

    def proceed(self) -> None:
        """Start each step that has become ready, and see what that makes of the run."""
        run = self.run
        while self._ready and not run.is_over:
            node = self._ready.popleft()
            try:
                self._start(node)
            except Unusable as error:
                self._fail(Failure(node_id=node.id, msg=str(error)))
        if run.is_over:
            return
        if run.running or run.waiting:
            run.status = "awaiting_approval" if run.waiting else "running"
        else:
            self._end("done")

    # Beginning and ending

    def begin(self, begin: m.Begin) -> None:
        self.run.started_at = self.now
        trigger = self.steps[self.design.trigger.id]
        trigger.output, trigger.started_at = begin.input, self.now
        self._set_off(begin.consent)

    def retry(self, retry: m.Retry) -> None:
        run = self.run
        if not run.is_over:
            return
        run.status, run.error, run.ending, run.ended_at = "running", None, "", None
        run.spent_before = (run.usd, run.tokens)
        unfinished = [
            name
            for name, node in self.design.nodes.items()
            if self.steps[name].status in ("pending", "failed") or self._rejects(node)
        ]
        # A trigger that a person did not allow has changed nothing that later steps had.
        trigger = self.design.trigger.id
        self._reset([*retry.again, *(name for name in unfinished if name != trigger)])
        self._set_off(retry.consent)

    def cancel(self, cancel: m.Cancel) -> None:
        self._end("cancelled", cancel.why)

    def spent(self, spent: m.Spent) -> None:
        run, design = self.run, self.design
        for record in (run, self.steps[spent.node]):
            record.usd = round(record.usd + spent.usd, 8)
            record.tokens += spent.tokens
        usd, tokens = round(run.usd - run.spent_before[0], 8), run.tokens - run.spent_before[1]
        if design.budget_usd and usd > design.budget_usd:
            msg = f"The run has cost ${usd:g}, and its budget is ${design.budget_usd:g}."
        elif design.budget_tokens and tokens > design.budget_tokens:
            msg = f"The run has used {tokens:,} tokens, and its budget is {design.budget_tokens:,}."
        else:
            return
        if not run.is_over:
            hint = "A retry has the whole budget again."
            self._fail(Failure(node_id=spent.node, msg=msg, kind=prompts.OVER_BUDGET, hint=hint))

    def _set_off(self, consent: str) -> None:
        """Make ready all that can start, unless a person must first allow the run."""
        trigger = self.design.trigger
        step = self.steps[trigger.id]
        if consent:
            question = f"Run the workflow {self.design.name}?"
            self._ask(trigger, Gate(question=question, context=consent), _CONSENT_LASTS)
            return
        self._move(step, "done")
        self._recount(self.design.nodes)

    def _recount(self, names: Iterable[str]) -> None:
        for name in names:
            node, step = self.design.nodes[name], self.steps[name]
            if step.status == "pending":
                step.ended_needs = sum(self.steps[need].status in _ENDED for need in node.needs)
                if step.ended_needs == len(node.needs):
                    self._ready.append(node)

    def _reset(self, names: Iterable[str]) -> list[str]:
        """Make these steps pending, with all that depends on them, and list them all."""
        stale = self.design.downstream(names) - {self.design.trigger.id}
        in_order = [name for name in self.design.nodes if name in stale]
        for name in in_order:
            step = self.steps[name]
            self._stop(name, "An earlier step is being done again.")
            if step.status == "done":
                step.revision = ""
            self._move(step, "pending")
            step.sources, step.words = [], ""
            step.output, step.files, step.started_at, step.ended_at = None, [], None, None
            step.retries, step.waited_for_rate = 0, False
        return in_order

    def _stop(self, name: str, why: str) -> None:
        step = self.steps[name]
        if step.status == "running":
            self.effects.append(m.Report(name, "failed", why))
        if step.status in _GOING:
            self._close_session(name, why)
            self._move(step, "pending")

    def _fail(self, failure: Failure) -> None:
        name = failure.node_id
        self._close_session(name, failure.msg)
        if self.steps[name].status not in _ENDED:
            self._move(self.steps[name], "failed")
            self.effects.append(m.Report(name, "failed", failure.msg))
        self.run.error = failure
        self._end("failed")

    def _end(self, status: Status, why: str = "") -> None:
        run = self.run
        run.status, run.ending, run.ended_at = status, why, self.now
        for name in self.design.nodes if run.running or run.waiting else ():
            step = self.steps[name]
            if step.status == "running" and _delivery(step, step.serial):
                self._move(step, "done")  # It is on its way, and no retry may send it again.
                self.effects.append(m.Report(name, "done", "It was being sent."))
            self._stop(name, "The run ended first.")
        self.effects.append(m.Ended())

    def _move(self, step: Step, status: Any) -> None:
        run = self.run
        run.running += (status == "running") - (step.status == "running")
        run.waiting += (status == "waiting") - (step.status == "waiting")
        step.status, step.due, step.gate = status, None, None
        if status in (*_ENDED, "failed"):
            step.ended_at = self.now

    # The order of steps

    def _start(self, node: Node) -> None:
        step = self.steps[node.id]
        leading = [parent for parent in node.after if self._leads(parent, node)]
        if node.after and len(leading) < (1 if node.join == "any" else len(node.after)):
            self._finish(node, "skipped")
            return
        step.started_at, step.sources = self.now, self._sources(leading)
        if node.type == "agent":
            self._try(node)
        elif node.type == "approval":
            question, context = (
                text.fill(self._value_or_none, prompts.LONGEST)
                for text in (node.question, node.context)
            )
            lasts = node.timeout_minutes and node.timeout_minutes * 60
            self._ask(node, Gate(question=question, context=context), lasts)
        elif node.expression:
            step.output = node.expression.holds(self._value)
            self._finish(node, "done", "True" if step.output else "False")
        else:
            self._put_out(node)

    def _finish(self, node: Node, status: str, detail: str = "") -> None:
        self._move(self.steps[node.id], status)
        self.effects.append(m.Report(node.id, status, detail))
        for follower in self.design.followers[node.id]:
            step = self.steps[follower.id]
            step.ended_needs += 1
            if step.status == "pending" and step.ended_needs == len(follower.needs):
                self._ready.append(follower)

    def _leads(self, parent: str, node: Node) -> bool:
        """Say whether a parent ran, with an outcome that leads to this node."""
        step, kind = self.steps[parent], self.design.nodes[parent].type
        if step.status != "done":
            return False
        if parent in node.when:
            return bool(step.output == node.when[parent])
        if kind == "condition":
            return bool(step.output)
        return kind != "approval" or step.output != NO

    def _sources(self, parents: list[str]) -> list[str]:
        found = []
        for parent in parents:
            if self.design.nodes[parent].type in ("agent", "trigger"):
                found.append(parent)
            else:
                found += self.steps[parent].sources
        return list(dict.fromkeys(found))

    def _value(self, reference: Reference) -> Any:
        return reference.within(self.steps[reference.node].output)

    def _value_or_none(self, reference: Reference) -> Any:
        return None if self.steps[reference.node].status == "skipped" else self._value(reference)

    # Agents

    def _try(self, node: Node) -> None:
        step = self.steps[node.id]
        task = node.prompt.fill(self._value_or_none, prompts.LONGEST)
        words = prompts.for_step(self.design, node, task, self._data(node), step.revision)
        step.attempts, step.corrections, step.session = step.attempts + 1, 0, step.serial + 1
        step.sessions.append(step.session)
        if step.status != "running":
            self.effects.append(m.Report(node.id, "started"))
        self._start_turn(node, words)

    def _data(self, node: Node) -> dict[str, Any]:
        """Gather what an agent is given, less what its prompt already holds whole."""
        gates = [name for name in node.after if self.design.nodes[name].type == "approval"]
        wanted = [*map(Reference, self.steps[node.id].sources + gates), *node.inputs]
        placed = set(node.prompt.references)
        data = {str(each): self._value_or_none(each) for each in wanted if each not in placed}
        for name in gates:
            data[f"What the person wrote at {name}"] = self.steps[name].words
        for source in self.steps[node.id].sources:
            data[f"The files of {source}"] = "\n".join(f.source for f in self.steps[source].files)
        return {label: value for label, value in data.items() if value not in (None, "")}

    def _start_turn(self, node: Node, words: str) -> None:
        step = self.steps[node.id]
        self._move(step, "running")
        step.serial += 1
        self.effects.append(m.StartTurn(node.id, step.serial, step.session or 0, words))

    def _close_session(self, name: str, why: str = "") -> None:
        step = self.steps[name]
        if step.session is not None:
            self.effects.append(m.CloseSession(name, step.session, why))
            step.session = None

    def _turn_of(self, name: str, serial: int) -> Step | None:
        step = self.steps[name]
        return step if step.serial == serial and step.session is not None else None

    def turn_began(self, began: m.TurnBegan) -> None:
        timeout = self.design.nodes[began.node].timeout
        if (step := self._turn_of(began.node, began.serial)) and timeout:
            step.due = step.due or self.now + timeout

    def turn_ended(self, ended: m.TurnEnded) -> None:
        node = self.design.nodes[ended.node]
        if not (step := self._turn_of(ended.node, ended.serial)):
            return
        if ended.stopped:
            self._end("cancelled", f"The step {quoted(node.id)} was stopped.")
            return
        if ended.error:
            self._try_failed(node, prompts.failure(node.id, ended.error))
            return
        earlier = step.files if step.corrections else []
        step.files = list({file.source: file for file in (*earlier, *ended.files)}.values())
        try:
            reply = ended.reply.strip()
            step.output = schemas.read_answer(reply, node.schema) if node.schema else reply
        except ValueError as error:
            self._hand_back(node, str(error))
        else:
            self._close_session(node.id)
            self._finish(node, "done")

    def _hand_back(self, node: Node, error: str) -> None:
        step = self.steps[node.id]
        if step.corrections < _MOST_CORRECTIONS:
            step.corrections += 1
            self._start_turn(node, prompts.correction(error))
            return
        msg = f"The answer does not fit the step's schema. {error}"
        hint = "Make the prompt clearer or the schema looser, or give the step another model."
        self._fail(Failure(node_id=node.id, msg=msg, kind=prompts.INVALID_OUTPUT, hint=hint))

    def _try_failed(self, node: Node, failure: Failure) -> None:
        step = self.steps[node.id]
        self._close_session(node.id, failure.msg)
        limited = failure.kind == prompts.RATE_LIMITED
        if limited and not step.waited_for_rate:
            step.waited_for_rate = True
        elif step.retries < node.retries:
            step.retries += 1
        else:
            self._fail(failure)
            return
        step.due = self.now + (_AFTER_A_RATE_LIMIT if limited else _BEFORE_A_RETRY)

    def due(self, due: m.Due) -> None:
        node, step = self.design.nodes[due.node], self.steps[due.node]
        if step.due is None or self.now < step.due:
            return
        if step.gate:
            self._time_out(node, step.gate)
        elif step.session is None:
            self._try(node)
        else:
            msg = f"The step had not ended after {node.timeout:g} s."
            hint = "Raise its timeout, or give it less to do."
            self._try_failed(
                node, Failure(node_id=node.id, msg=msg, kind=prompts.TIMED_OUT, hint=hint)
            )

    # Gates

    def _ask(self, node: Node, gate: Gate, lasts: float | None) -> None:
        step = self.steps[node.id]
        self._move(step, "waiting")
        step.serial, step.gate, step.words, step.answered_by = step.serial + 1, gate, "", ""
        step.due = gate.deadline = self.now + lasts if lasts else None
        self.effects.append(m.Ask(node.id))

    def ask_again(self, again: m.AskAgain) -> None:
        if gate := self.steps[again.node].gate:
            gate.card += 1
            self.effects.append(m.Ask(again.node))

    def _time_out(self, node: Node, gate: Gate) -> None:
        if node.on_timeout == "escalate" and node.timeout_minutes and not gate.escalated:
            gate.escalated = True
            self._ask(node, gate, node.timeout_minutes * 60)
        else:
            hint = "A retry asks again."
            self._fail(
                Failure(node_id=node.id, msg=APPROVAL_TIMED_OUT, kind=prompts.TIMED_OUT, hint=hint)
            )

    def answered(self, answered: m.Answered) -> None:
        node, step = self.design.nodes[answered.node], self.steps[answered.node]
        answer, gate = answered.answer, step.gate
        if gate is None or answer not in answers_of(node, step):
            return
        if gate.deadline and answered.at >= gate.deadline:
            self._time_out(node, gate)
            return
        step.answered_by, step.words = answered.by, answered.words
        detail = ": ".join(filter(None, [answer, answered.words]))
        if node.type == "trigger" and answer == YES:
            self._set_off("")
        elif node.type == "trigger":
            self._end("rejected", "A person did not allow it to run.")
        elif answer in node.redo and step.redone < MOST_REDOS:
            self.effects.append(m.Report(node.id, "done", detail))
            self._redo(node, answered)
        else:
            step.output = answer
            self._finish(node, "done", detail)
            if self._rejects(node):
                self._end("rejected", f"The answer at {quoted(node.id)} was no.")

    def _rejects(self, node: Node) -> bool:
        said_no = node.type == "approval" and self.steps[node.id].output == NO
        return said_no and not self.design.awaits(node.id, NO)

    def _redo(self, gate: Node, answered: m.Answered) -> None:
        name = gate.redo[answered.answer]
        revision = prompts.revision(answered.answer, answered.words, self.steps[name].output)
        self.steps[gate.id].redone += 1
        self._recount(self._reset([name]))
        self.steps[name].revision = revision

    # Outputs

    def _put_out(self, node: Node) -> None:
        step = self.steps[node.id]
        given = {name: self.steps[name].output for name in step.sources}
        step.output = {name: value for name, value in given.items() if value != ""}
        step.serial += 1
        words, files = text_of(step.output), files_of(self.steps, step.sources)
        if words and node.send_to:
            self._move(step, "running")
            self.effects += [m.Report(node.id, "started"), m.PrepareSend(node.id, step.serial)]
            if files:
                self.effects.append(m.Post(node.id, step.serial, "", files))
        elif words or files:
            self.effects.append(m.Post(node.id, step.serial, words, files))
            step.deliveries.append(
                Delivery(serial=step.serial, target=ROOM, ok=True, detail="sent")
            )
            self._finish(node, "done")
        else:
            self._finish(node, "done", "There was nothing to send.")

    def about_to_send(self, about: m.AboutToSend) -> None:
        node, step = self.design.nodes[about.node], self.steps[about.node]
        if earlier := _delivery(step, about.serial):
            if earlier.detail == "sending":
                self.sent(m.Sent(node.id, about.serial, None, _UNKNOWN))
        elif step.status == "running" and step.serial == about.serial:
            sending = Delivery(serial=step.serial, target=node.send_to, ok=None, detail="sending")
            step.deliveries.append(sending)
            self.effects.append(m.Send(node.send_to, text_of(step.output, fenced=False)))

    def sent(self, sent: m.Sent) -> None:
        node, step = self.design.nodes[sent.node], self.steps[sent.node]
        if (delivery := _delivery(step, sent.serial)) is None:
            return
        delivery.ok, delivery.detail = sent.ok, sent.detail
        if not sent.ok:
            self.effects.append(m.Undelivered(node.id, sent.serial))
        if step.status == "running" and step.serial == sent.serial:
            self._finish(node, "done", f"{delivery.target}: {sent.detail}")


def _delivery(step: Step, serial: int) -> Delivery | None:
    return next((each for each in step.deliveries if each.serial == serial), None)


_EVEN_AFTER_THE_END = (m.Retry, m.Spent, m.AboutToSend, m.Sent)
_TABLE: dict[type, Callable[[_Change, Any], None]] = {
    m.Begin: _Change.begin,
    m.Retry: _Change.retry,
    m.Cancel: _Change.cancel,
    m.Spent: _Change.spent,
    m.TurnBegan: _Change.turn_began,
    m.TurnEnded: _Change.turn_ended,
    m.Due: _Change.due,
    m.AskAgain: _Change.ask_again,
    m.Answered: _Change.answered,
    m.AboutToSend: _Change.about_to_send,
    m.Sent: _Change.sent,
}
