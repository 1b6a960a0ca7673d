"""Words for a turn that is going, and stopping its run. No words are dropped."""

from chips_hermes.chips.outgoing import Heard
from chips_hermes.hermes.events import Ended
from chips_hermes.hermes.plugin_events import Took
from chips_hermes.turn.effects import Halt, Hand
from chips_hermes.turn.happenings import Handed, Steered
from chips_hermes.turn.move import Move
from chips_hermes.turn.state import Phase, Said, Turn

HALT_EVERY = 3.0  # A stop that arrives while Hermes is still setting the run up is lost.
HALT_WITHIN = 60.0


def on_steered(move: Move, steered: Steered) -> None:
    turn = move.turn
    said = Said(id=steered.id, text=steered.text, overheard=steered.mode == "overhear")
    going = turn.phase is Phase.RUNNING and not (turn.halting_since or turn.next_words)
    if going and steered.mode != "interrupt" and (turn.run if turn.steers else turn.plugged):
        turn.steering.append(said)
        if turn.run and turn.steers:  # Otherwise the plugin fetches them at the next step.
            move.do(Hand(turn.run, said.id, said.text))
    elif not said.overheard:
        turn.next_words.append(said.text)
        if steered.mode == "interrupt":
            halt(move)


def on_handed(move: Move, handed: Handed) -> None:
    for said in [said for said in move.turn.steering if said.id == handed.id]:
        said.taken = handed.taken
        if not (said.taken and said.overheard):
            move.turn.steering.remove(said)
        if not (said.taken or said.overheard):
            move.turn.next_words.append(said.text)


def on_took(move: Move, took: Took) -> None:
    for each in took.ids:
        on_handed(move, Handed(each, taken=True))
    after_a_step(move)


def give_back(move: Move) -> None:
    """Words whose fate is unknown go to the next run: said twice is better than never."""
    turn = move.turn
    unsure = [said for said in turn.steering if not said.taken]
    turn.steering = [said for said in turn.steering if said.taken]
    turn.next_words[:0] = [said.text for said in unsure if not said.overheard]


def after_a_step(move: Move) -> None:
    """Hermes gives the model what it has taken together with a tool's result."""
    for said in [said for said in move.turn.steering if said.taken]:
        move.turn.steering.remove(said)
        move.send(Heard, f"heard:{said.id}", message_id=said.id)


def on_run_ended(move: Move, ended: Ended) -> None:
    turn, unread = move.turn, ended.pending_steer
    for said in list(turn.steering):
        if said.text in unread or (said.overheard and ended.status != "completed"):
            turn.steering.remove(said)
            unread = unread.replace(said.text, "") if said.overheard else unread
    after_a_step(move)
    if unread.strip():
        turn.next_words.insert(0, unread.strip())


def halt(move: Move) -> None:
    if move.turn.phase in (Phase.ASKING, Phase.RUNNING) and not move.turn.halting_since:
        move.turn.halting_since, move.turn.halt_again_at = move.now, 0


def due(turn: Turn) -> float | None:
    return turn.halt_again_at if turn.halting_since else None


def proceed(move: Move) -> bool:
    """False once a run that was told to stop has been waited for long enough."""
    turn = move.turn
    if turn.halting_since and move.now >= turn.halt_again_at:
        if turn.halt_again_at >= turn.halting_since + HALT_WITHIN:
            return False
        if not turn.halt_again_at:
            turn.halting_since = move.now
        turn.halt_again_at = move.now + HALT_EVERY
        if turn.run:
            move.do(Halt(turn.run))
    return True
