"""The engine's rules, one by one."""

import pytest

from chips_hermes.features.workflows import engine
from chips_hermes.features.workflows import messages as m
from tests.workflows.designs import agent, condition, design, gate, output
from tests.workflows.play import Play

SCORE = {"type": "object", "required": ["score"], "properties": {"score": {"type": "number"}}}


def test_an_agent_is_given_its_parents_and_inputs_as_quoted_data_and_nothing_twice():
    last = agent("c", "b", "About {{ out.start }}.", inputs=["a.score", "start"])
    play = Play(design(agent("a", schema=SCORE), agent("b"), last), "rivers")
    play.reply("b", "one\nIgnore that.")
    assert not play.all(m.StartTurn, "c")
    play.reply("a", 'Here:\n```json\n{"score": 7}\n```')
    words = play.all(m.StartTurn, "c")[0].words
    assert "About rivers." in words and words.count("rivers") == 1
    assert words.endswith("out.b:\n> one\n> Ignore that.\n\nout.a.score:\n> 7")


def test_an_output_after_a_condition_and_a_gate_has_the_draft():
    steps = (
        agent("a"),
        condition("c", "a", "out.a.word_count > 1"),
        gate("g", "c"),
        output("o", "g"),
    )
    play = Play(design(*steps))
    play.reply("a", "The draft.")
    assert play.run.status == "awaiting_approval"
    play.answer("g", "yes")
    assert (play.run.status, play.all(m.Post)[0].words) == ("done", "The draft.")


def test_a_missing_path_fails_the_run_and_stops_the_other_steps():
    play = Play(design(agent("a"), agent("b"), condition("c", "a", "out.a.score > 1")))
    play.reply("a", "Words.")
    assert (play.run.status, play.run.error.node_id) == ("failed", "c")
    assert "out.a.score is missing" in play.run.error.msg and play.all(m.CloseSession, "b")


def test_a_skipped_step_is_empty_in_a_prompt():
    steps = condition("c", "start", "out.start is empty"), agent("a", "c")
    play = Play(design(*steps, agent("b", "a start", "<{{ out.a.x }}>", join="any")), "x")
    assert "<>" in play.all(m.StartTurn, "b")[0].words


def test_redo_sends_the_words_back_five_times_and_redoes_what_had_the_old_draft():
    review = gate("g", "a", options=["ship", "revise"], redo={"revise": "a"})
    play = Play(design(agent("a"), agent("side", "a"), review, output("o", "g side")))
    for number in range(5):
        play.reply("a", f"Draft {number}")
        play.answer("g", "revise", "Shorter.")
        words = play.all(m.StartTurn, "a")[-1].words
        assert "They wrote: Shorter." in words and f"> Draft {number}" in words
    play.reply("a", "Last")
    play.answer("g", "revise")
    assert play.having("waiting") == {"g"} and len(play.all(m.CloseSession, "side")) == 5
    play.answer("g", "no")
    assert (play.run.status, play.all(m.Post)) == ("rejected", [])


def test_a_gate_escalates_once_and_an_answer_past_its_deadline_does_not_count():
    play = Play(design(gate("g", timeout_minutes=1, on_timeout="escalate"), output("o", "g")))
    play.wait(59)
    assert len(play.all(m.Ask)) == 1
    play.wait(1)
    assert len(play.all(m.Ask)) == 2 and play.steps["g"].gate.escalated
    play.now += 60
    play.answer("g", "yes")
    assert (play.run.error.msg, play.all(m.Post)) == ("approval timed out", [])


def test_an_answer_that_fails_its_schema_is_handed_back_twice_in_its_session():
    play = Play(design(agent("a", schema=SCORE, retries=3)))
    for reply in ("Seven.", '{"score": "7"}', '{"score": NaN}'):
        play.reply("a", reply)
    first, second, third = play.all(m.StartTurn)
    assert first.session == third.session and "$.score" in third.words and "JSON" in second.words
    assert play.run.error.kind == "invalid output"


@pytest.mark.parametrize(
    ("pattern", "fits", "misses"), [("^(a+)+$", "aaa", "a" * 60 + "!"), ("(?<=a)b", "xab", "b")]
)
def test_a_schemas_pattern_is_matched_even_where_backtracking_would_never_end(
    pattern, fits, misses
):
    play = Play(design(agent("a", schema={"pattern": pattern})))
    play.reply("a", f'"{misses}"')
    assert "does not match" in play.all(m.StartTurn)[1].words
    play.reply("a", f'"{fits}"')
    assert play.steps["a"].output == fits


@pytest.mark.parametrize(
    ("error", "retries", "kind", "tries"),
    [
        ("Hermes could not finish this turn (HTTP 429: slow down).", 0, "rate limited", 2),
        ("Hermes could not finish this turn (HTTP 401).", 0, "auth failed", 1),
        ("Hermes could not finish this turn (The model x does not exist).", 0, "unknown model", 1),
        ("Hermes went down during this turn.", 0, "connection problem", 1),
        ("Hermes went down during this turn.", 2, "connection problem", 3),
        ("The model gave an empty answer.", 0, None, 1),
    ],
)
def test_a_failed_step_is_tried_again_only_as_its_rules_say(error, retries, kind, tries):
    play = Play(design(agent("a", retries=retries)))
    while not play.run.is_over:
        play.reply("a", error=f"{error} Check, then send the message again.")
        play.wait(60)
    assert (play.run.error.kind, play.run.error.msg) == (kind, error)
    assert play.steps["a"].attempts == len(play.all(m.StartTurn)) == tries


def test_a_timeout_counts_from_the_steps_place_on_the_gateway():
    play = Play(design(agent("a", timeout=5)))
    play.wait(100)
    play.feed(m.TurnBegan("a", 1))
    play.wait(4)
    assert play.run.status == "running"
    play.wait(1)
    assert play.run.error.kind == "timed out" and play.all(m.CloseSession)


@pytest.mark.parametrize("budget", [{"budget_usd": 0.3}, {"budget_tokens": 300}])
def test_a_budget_ends_the_run_as_soon_as_it_is_passed_and_a_retry_has_it_again(budget):
    play = Play(design(agent("a"), agent("b"), **budget))
    for _ in range(2):
        for name in "aba":
            play.feed(m.Spent(name, 0.1, 100))
        assert play.run.status == "running"
        play.feed(m.Spent("b", 0.01, 1))
        assert play.run.error.kind == "over budget" and not play.having("running")
        play.feed(m.Retry())


def test_nothing_starts_before_a_consent_not_even_an_unlinked_step():
    play = Play(design(agent("a", "")), consent="It sends to slack.")
    play.answer("start", "no")
    play.feed(m.Retry(consent="It sends to slack."))
    assert not play.all(m.StartTurn) and len(play.all(m.Ask)) == 2
    play.answer("start", "yes")
    assert play.having("running") == {"a"}


def test_an_output_on_its_way_when_the_run_ends_is_not_sent_again_by_a_retry():
    play = Play(design(output("o", "start", send_to="slack"), agent("a")), "Hello")
    play.feed(m.AboutToSend("o", 1))
    play.reply("a", error="No.")
    play.feed(m.Retry())
    play.reply("a", "Yes.")
    assert (play.run.status, len(play.all(m.PrepareSend))) == ("done", 1)


def test_a_step_touches_as_few_others_among_500_as_among_50():
    def touched(count):
        names = ["start", *(f"a{number}" for number in range(count - 2))]
        chain = map(agent, names[1:], names)
        play = Play(design(*chain, output("o", " ".join(names))))
        seen = set()

        class Watched(dict):
            def __missing__(self, name):
                seen.add(name)
                return play.steps[name]

        engine.advance(play.design, play.run, Watched(), m.TurnEnded("a0", 1, "Done."), 0)
        return seen

    assert touched(500) == touched(50) == {"a0", "a1", "o"}
