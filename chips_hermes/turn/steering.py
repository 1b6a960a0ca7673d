"""Words for a turn that is going, and stopping its run. No words are dropped."""

from chips_hermes.chips.outgoing import Heard
from chips_hermes.hermes.events import Ended
from chips_hermes.hermes.plugin_events import Took
from chips_hermes.turn.effects import CloseRun, SteerRun, StopRun
from chips_hermes.turn.inputs import Steered, SteerTaken
from chips_hermes.turn.prompt import quoted
from chips_hermes.turn.state import Phase, Run, Said, Stage, Turn
from chips_hermes.turn.transition import Transition

HALT_EVERY = 3.0  # A stop that arrives while Hermes is still setting the run up is lost.
HALT_WITHIN = 60.0


def on_steered(transition: Transition, steered: Steered) -> None:
    turn = transition.turn
    said = Said(id=steered.id, text=steered.text, overheard=steered.mode == "overhear")
    going = turn.phase is Phase.RUNNING and not (turn.run.halting_since or turn.next_words)
    if (
        going
        and steered.mode != "interrupt"
        and (turn.run.id if turn.run.steers else turn.run.plugin_active)
    ):
        turn.run.steering.append(said)
        if turn.run.id and turn.run.steers:  # Otherwise the plugin fetches them at the next step.
            transition.do(SteerRun(turn.run.id, said.id, said.text))
    elif not said.overheard:
        turn.next_words.append(said.text)
        if steered.mode == "interrupt":
            halt(transition)


def on_reason(transition: Transition, card: str, reason: str) -> None:
    """Pass on why a person said no, which Hermes's route for answers has no field for."""
    turn, said = transition.turn, Said(id=f"{card}:no", text=why_not(reason), about_a_no=True)
    if turn.phase is Phase.RUNNING:
        if all(other.id != said.id for other in turn.run.steering):
            turn.run.steering.append(said)
    elif said.text not in turn.next_words:
        turn.next_words.append(said.text)


def why_not(reason: str) -> str:
    return (
        "A person said no to what you asked to do, and gave this reason. Go by it, even if the "
        f"refusal told you to try no other way.\n{quoted(reason)}"
    )


def for_the_plugin(run: Run) -> dict[str, str]:
    """Give the words that the plugin is to add to a call's result, by their ids."""
    waiting = [] if run.halting_since else run.steering
    return {said.id: said.text for said in waiting if said.about_a_no or not run.steers}


def on_steer_taken(transition: Transition, outcome: SteerTaken) -> None:
    for said in [said for said in transition.run.steering if said.id == outcome.id]:
        said.taken = outcome.taken
        if not (said.taken and said.overheard):
            transition.run.steering.remove(said)
        if not (said.taken or said.overheard):
            transition.turn.next_words.append(said.text)


def on_took(transition: Transition, took: Took) -> None:
    for each in took.ids:
        on_steer_taken(transition, SteerTaken(each, taken=True))
    after_a_step(transition)


def give_back(transition: Transition) -> None:
    """Words whose fate is unknown go to the next run: said twice is better than never."""
    turn = transition.turn
    unsure = [said for said in turn.run.steering if not said.taken]
    turn.run.steering = [said for said in turn.run.steering if said.taken]
    turn.next_words[:0] = [said.text for said in unsure if not said.overheard]


def after_a_step(transition: Transition) -> None:
    """Hermes gives the model what it has taken together with a tool's result."""
    for said in [said for said in transition.run.steering if said.taken]:
        transition.run.steering.remove(said)
        transition.send(Heard, f"heard:{said.id}", message_id=said.id)


def on_run_ended(transition: Transition, ended: Ended) -> None:
    turn, unread = transition.turn, ended.pending_steer
    for said in list(turn.run.steering):
        if said.text in unread or (said.overheard and ended.status != "completed"):
            turn.run.steering.remove(said)
            unread = unread.replace(said.text, "") if said.overheard else unread
    after_a_step(transition)
    if unread.strip():
        turn.next_words.insert(0, unread.strip())


def abort(transition: Transition, reason: str) -> None:
    """Have the run stopped, and the turn then fail in these words."""
    transition.run.halted_for = transition.run.halted_for or reason
    halt(transition)


def halt(transition: Transition) -> None:
    if transition.turn.phase in (Phase.ASKING, Phase.RUNNING) and not transition.run.halting_since:
        transition.run.halting_since, transition.run.halt_again_at = transition.now, 0
        transition.do(CloseRun(completed=False))


def due(turn: Turn) -> float | None:
    return turn.run.halt_again_at if turn.run.halting_since else None


def proceed(transition: Transition) -> bool:
    """False once a run that was told to stop has been waited for long enough."""
    turn = transition.turn
    _steer_reasons(transition)
    if turn.run.halting_since and transition.now >= turn.run.halt_again_at:
        if turn.run.halt_again_at >= turn.run.halting_since + HALT_WITHIN:
            return False
        if not turn.run.halt_again_at:
            turn.run.halting_since = transition.now
        turn.run.halt_again_at = transition.now + HALT_EVERY
        if turn.run.id:
            transition.do(StopRun(turn.run.id))
    return True


def _steer_reasons(transition: Transition) -> None:
    run = transition.run
    asking = any(ask.stage is not Stage.ALLOWED for ask in run.approvals)
    if run.id and run.steers and not (run.plugin_active or run.halting_since or asking):
        for said in run.steering:
            if said.about_a_no:
                said.about_a_no = False
                transition.do(SteerRun(run.id, said.id, said.text))
