"""Questions from Hermes's own tool `clarify`, on their way to a card and back."""

from chips_hermes.chips import ids, text
from chips_hermes.hermes.events import ClarifyAsked, ClarifySettled
from chips_hermes.turn import tool_gates
from chips_hermes.turn.effects import AnswerClarify
from chips_hermes.turn.inputs import Clarified
from chips_hermes.turn.prompt import quoted
from chips_hermes.turn.state import Clarification, Question, Turn
from chips_hermes.turn.transition import Transition

# A card has two to four options, and always a box to type in.
_FEWEST, _MOST = 2, 4
_SKIP = "Skip this question"
_FILLERS = ("Use your own judgement", _SKIP)
_WAIT = 3600  # Hermes's default.
_RETRY = 1.0


def on_asked(transition: Transition, asked: ClarifyAsked) -> None:
    turn, prompt = transition.turn, asked.prompt_id
    if not prompt or prompt in turn.run.clarifications:
        return
    choices = [choice for choice in asked.choices if text.clean(choice).strip()]
    words = text.clean(asked.question).strip() or "How should I go on?"
    if more := choices[_MOST:]:
        words += "\n\nOr type one of these: " + "; ".join(more)
    question = turn.run.questions[prompt] = Question(
        id=ids.derive("qst", turn.id, prompt),
        options=choices[:_MOST] + list(_FILLERS[len(choices) : _FEWEST]),
        deadline=transition.now + (asked.timeout_s or _WAIT),
    )
    turn.run.clarifications[prompt] = Clarification(generation=asked.execution_generation)
    tool_gates.show_question(transition, question, words)


def on_settled(transition: Transition, settled: ClarifySettled) -> None:
    """Stop waiting for the card, so that a later answer becomes a turn of its own."""
    if settled.prompt_id in transition.run.clarifications:
        transition.run.questions[settled.prompt_id].deadline = 0


def on_clarified(transition: Transition, outcome: Clarified) -> None:
    clarification = transition.run.clarifications.get(outcome.prompt)
    if clarification is None or clarification.stage != "sending":
        return
    clarification.repeated |= outcome.result == "unknown"
    if outcome.result in ("early", "unknown"):
        clarification.stage, clarification.retry_at = "open", transition.now + _RETRY
        return
    clarification.stage = "done"
    if outcome.result == "gone" and not clarification.repeated:
        _give_back(transition.turn, outcome.prompt)


def on_refused(transition: Transition, prompt: str) -> None:
    on_clarified(transition, Clarified(prompt, "gone"))


def on_resumed(transition: Transition) -> None:
    for prompt in transition.run.clarifications:
        on_clarified(transition, Clarified(prompt, "unknown"))


def on_run_ended(transition: Transition, cut_short: bool) -> None:
    """Keep for the next run each answer that the model cannot be taken to have had."""
    for prompt, clarification in transition.run.clarifications.items():
        may_have_arrived = clarification.repeated or clarification.stage == "sending"
        if clarification.stage != "done" and (cut_short or not may_have_arrived):
            _give_back(transition.turn, prompt)
    transition.run.clarifications = {}


def due(turn: Turn) -> float | None:
    return min((each.retry_at for each in _to_send(turn).values()), default=None)


def proceed(transition: Transition) -> None:
    turn = transition.turn
    for prompt, clarification in _to_send(turn).items():
        if transition.now >= clarification.retry_at:
            clarification.stage = "sending"
            words = _words(turn, prompt)
            transition.do(AnswerClarify(turn.run.id or "", prompt, clarification.generation, words))


def _to_send(turn: Turn) -> dict[str, Clarification]:
    return {
        prompt: clarification
        for prompt, clarification in turn.run.clarifications.items()
        if clarification.stage == "open"
        and turn.run.questions[prompt].answer is not None
        and not turn.run.halting_since
    }


def _words(turn: Turn, prompt: str) -> str:
    said = str((turn.run.questions[prompt].answer or {}).get("answer", ""))
    return "" if said == _SKIP else said


def _give_back(turn: Turn, prompt: str) -> None:
    if words := _words(turn, prompt):
        turn.next_words.append(f"Your earlier question was answered only now:\n{quoted(words)}")
