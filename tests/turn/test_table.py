"""Every input, in every phase."""

import pytest

from chips_hermes.chips.outgoing import AFTER_THE_END
from chips_hermes.hermes import events as hermes
from chips_hermes.hermes import plugin_events as plugin
from chips_hermes.turn import core, effects, inputs, replies
from chips_hermes.turn.state import Phase
from tests.turn.play import Play

PHASES = dict(zip("PARCUO", Phase, strict=True))
ANSWER = effects.AnswerApproval("run", "card", "ask", every=False, newest=0, strict=False, by=2000)
GATED = {"tool": "terminal", "kind": "shell.exec", "input": {"command": "ls"}, "risk": ()}

# The phase that each input leads to from Preparing, Asking, Running, Collecting files, reading
# Usage and Over. A dot says that it is late there: it changes nothing, and nothing is sent or done.
LEADS_TO = [
    (inputs.Tick(), "P....."),
    (inputs.Resumed(), "PRRCU."),
    (inputs.Stopped(), "OARCU."),
    (inputs.Paused(), "PARCU."),
    (inputs.Unpaused(), "PARCU."),
    (inputs.Steered("1", "Also this", "steer"), "PARCU."),
    (inputs.Decided("card", "approved"), "PARCUO"),
    (inputs.Replied("question", ("1. Yes",)), "PARCU."),
    (inputs.Noticed("tag", "Note this."), "PARCU."),
    (inputs.Waiting("Hermes is away."), "PAR..."),
    (inputs.Crowded("its turn."), "PAR..."),
    (inputs.GaveUp("It cannot go on."), "OOOOO."),
    (inputs.Deferred("Hermes is busy.", 2000), "PP...."),
    (inputs.Asking(), "A....."),
    (inputs.AboutToSend(False), ".A...."),
    (inputs.AnswerLost("No answer.", 2000), ".R...."),
    (inputs.RequestRefused(400, "A bad request."), ".O...."),
    (inputs.RequestRefused(409, "It is taken.", "idempotency_key_conflict"), ".R...."),
    (inputs.RequestRefused(409, "It is full.", "queue_full"), ".O...."),
    (inputs.Accepted("run"), ".R...."),
    (inputs.Postponed("Hermes is restarting."), ".R...."),
    (inputs.Found("run"), "..R..."),
    (inputs.SteerTaken("1", taken=True), "PARCU."),
    (inputs.AboutToAnswer(ANSWER), "PARCU."),
    (inputs.Answered("card", "taken"), "PARCU."),
    (inputs.Clarified("prompt", "taken"), "..R..."),
    (inputs.AnswerRefused("card", "A bad request."), "PARCU."),
    (inputs.FilesCollected(replies.Reply()), "...U.."),
    (inputs.SubagentsBilled(), "...C.."),
    (inputs.SessionRead(has_request=True), "....U."),
    (inputs.UsageRead(), "....O."),
    (hermes.Words(text="Looking.", interim=True), "..R..."),
    (hermes.Writing(), "..R..."),
    (hermes.ToolStarted(), "..R..."),
    (hermes.ToolCompleted(), "..R..."),
    (hermes.SubagentStarted(subagent_id="s"), "..R..."),
    (hermes.SubagentDone(subagent_id="s"), "..R..."),
    (hermes.Asked(command="rm a", deadline=2000, patience=60), "..R..."),
    (hermes.Responded(), "..R..."),
    (hermes.ClarifyAsked(prompt_id="prompt", question="Which?"), "..R..."),
    (hermes.ClarifySettled(prompt_id="prompt"), "..R..."),
    (hermes.Queued(), "..R..."),
    (hermes.StreamLost(), "..R..."),
    (hermes.Ended(status="completed", output="Done."), "..U..."),
    (hermes.Ended(status="failed", error="cannot import name 'AIAgent'", first=True), "..P..."),
    (plugin.Began(), ".AR..."),
    (plugin.CallStarted(call="c"), ".AR..."),
    (plugin.CallEnded(call="c"), ".AR..."),
    (plugin.Gated(call="c", danger="", deadline=2000, **GATED), ".AR..."),
    (plugin.Questioned(call="c", deadline=2000, question="Which?", options=("a", "b")), ".AR..."),
    (plugin.Took(ids=("1",)), ".AR..."),
    (plugin.Used(id="1"), ".AR..."),
]
WAY = [
    [inputs.Asking()],
    [inputs.AboutToSend(False), inputs.Accepted("run")],
    [hermes.Ended(status="completed", output="MEDIA:/plot.png")],
    [inputs.FilesCollected(replies.compose("It was not sent."))],
    [inputs.UsageRead()],
]


def in_phase(phase):
    play = Play(running=False)
    for given in WAY[: list(Phase).index(phase)]:
        play(*given, after=1)
    assert play.turn.phase is phase
    play.events, play.effects = [], []
    return play


def test_each_input_is_listed_here_and_in_the_core():
    every = {*inputs.BridgeInput.__subclasses__(), *hermes.Event.__subclasses__()}
    assert {type(given) for given, _ in LEADS_TO} == set(core.TABLE) == every


@pytest.mark.parametrize(
    ("given", "leads_to"), LEADS_TO, ids=[type(given).__name__ for given, _ in LEADS_TO]
)
def test_an_input_leads_to_its_phase_or_is_late(given, leads_to):
    for phase, letter in zip(Phase, leads_to, strict=True):
        play = in_phase(phase)
        before = play.turn
        play(given)
        if letter == ".":
            assert (play.turn, play.events, play.effects) == (before, [], []), phase
            continue
        assert play.turn.phase is PHASES[letter], phase
        endings = play.sent("run.completed") + play.sent("run.failed")
        ends = letter == "O" and phase is not Phase.OVER and not play.turn.stopped
        assert len(endings) == ends, phase
        assert phase is not Phase.OVER or {event.type for event in play.events} <= AFTER_THE_END
        assert len(play.asked_for(effects.Job)) <= 1, phase
        assert not play.asked_for(effects.SendAnswer), phase
        assert not play.asked_for(effects.SendRequest) or isinstance(given, inputs.AboutToSend)
