"""Which calls the plugin lets through, called as Hermes calls it, while no bridge listens."""

import json

import pytest

from chips_hermes.hermes import briefs
from chips_hermes.hermes_plugin import calls, link, runs
from chips_hermes.turn import prompt

MARK = "0123456789ab.0"
HEADING = prompt.heading(f"ref {MARK}]", 0)
SYSTEM = {"messages": [{"role": "system", "content": f"Be kind. {briefs.GUARDED}"}]}
READ, WRITE = ("read_file", {"path": "a"}), ("write_file", {"path": "a"})


class Folder:
    def __init__(self, path):
        self.brief, self.dial = path / f"{MARK}.json", path / "a.dial"
        self.stand("open")
        self.turn_dial(2)

    def stand(self, standing):
        names = {"turn": "run_1", "leg": 0, "socket": str(self.brief.with_name("none")), "wait": 0}
        settings = {"folder": None, "window": None, "tuning": {}, "dial": "a.dial", "room": "here"}
        self.brief.write_text(json.dumps({"standing": standing} | names | settings))

    def turn_dial(self, level):
        here, elsewhere = ({"level": each, "has_rules": False} for each in (level, 3))
        self.dial.write_text(json.dumps({"elsewhere": elsewhere, "rooms": {"here": here}}))


class Agent:
    """One `run_conversation`, up to its first call of the model."""

    def __init__(
        self, turn, session, task=None, words=HEADING, request=SYSTEM, hooked=True, on="api_server"
    ):
        self.ids = {"turn_id": turn, "session_id": session, "task_id": task or session}
        self.ids["platform"] = on
        if hooked:
            runs.began(user_message=words, **self.ids)
        runs.around_the_model(request, lambda _: None, **self.ids)

    def may(self, call, within=lambda: None):
        def run(_):
            within()
            return "ran"

        result = calls.around(*call, run, tool_call_id="call", **self.ids)
        assert result == "ran" or "BLOCKED" in result
        return result == "ran"

    def delegate(self, session):
        assert self.may(("delegate_task", {}), lambda: runs.delegated(child_session_id=session))
        return Agent(f"turn of {session}", session, "subagent-0", "A goal", {}, hooked=False)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(link, "BRIEFS", tmp_path)
    monkeypatch.setattr(runs, "_known", {})
    return Folder(tmp_path)


@pytest.mark.parametrize("words", [HEADING, f"[Ada] {HEADING}", [{"text": HEADING}, {"url": ""}]])
def test_a_run_is_placed_by_its_heading_and_follows_the_dial(folder, words):
    agent = Agent("1", "any-name", words=words)
    assert agent.may(WRITE)
    folder.turn_dial(1)
    assert (agent.may(READ), agent.may(WRITE)) == (True, False)


@pytest.mark.parametrize(
    "request_",
    [SYSTEM, {"system": [{"text": briefs.GUARDED}]}, {"instructions": briefs.GUARDED}],
    ids=["chat", "messages", "responses"],
)
def test_a_run_whose_hook_was_skipped_gets_no_call_through(folder, request_):
    folder.turn_dial(None)
    assert Agent("1", "inherited").may(READ)
    assert not Agent("2", "inherited", request=request_, hooked=False).may(READ)


def test_a_call_of_a_turn_that_was_never_seen_is_refused_only_in_the_bridges_sessions():
    Agent("1", "inherited")
    results = [
        calls.around(*READ, lambda _: "ran", task_id=task, turn_id="unseen")
        for task in ("chips-1", "inherited", "someone-elses")
    ]
    assert [result == "ran" for result in results] == [False, False, True]


def test_a_turn_that_only_quotes_the_bridge_is_left_alone(folder):
    folder.brief.unlink()
    quoting = {"messages": [{"role": "user", "content": briefs.GUARDED}]}
    assert Agent("1", "chips-from-another-machine", request=quoting).may(WRITE)
    assert Agent("2", "chips-resumed-by-hand", words="Go on", request={}, on="cli").may(WRITE)


def test_another_chat_may_quote_an_old_heading_or_remember_the_instructions(folder):
    folder.stand("withdrawn")
    assert Agent("1", "a-chat", on="telegram").may(WRITE)


def test_a_turn_that_hermes_starts_by_itself_in_a_rooms_session_is_guarded(folder):
    assert not Agent("1", "chips-1", words="A task has ended", request={}).may(READ)
    Agent("2", "chips-1")
    folder.stand("completed")
    folder.turn_dial(1)
    woken = Agent("3", "chips-1", words="A task has ended", request={})
    assert (woken.may(READ), woken.may(WRITE)) == (True, False)


@pytest.mark.parametrize("level", [None, 3])
@pytest.mark.parametrize("early", [True, False], ids=["before it begins", "while it runs"])
@pytest.mark.parametrize(
    "mishap",
    [
        lambda folder: folder.stand("withdrawn"),
        lambda folder: folder.stand("of a later release"),
        lambda folder: folder.brief.unlink(),
        lambda folder: folder.brief.write_text("[]"),
        lambda folder: folder.dial.unlink(),
        lambda folder: folder.dial.write_text("{}"),
    ],
    ids=["withdrawn", "unknown", "no brief", "a bad brief", "no dial", "a bad dial"],
)
def test_no_call_is_let_through_without_a_standing_brief_and_dial(folder, mishap, early, level):
    folder.turn_dial(level)
    agents = [] if early else [main := Agent("1", "chips-1"), main.delegate("child")]
    mishap(folder)
    assert not any(agent.may(READ) for agent in agents or [Agent("1", "chips-1")])


@pytest.mark.parametrize("standing", ["open", "withdrawn"])
def test_a_yes_counts_only_if_the_turn_still_stands_when_it_arrives(folder, monkeypatch, standing):
    def answer(*_):
        folder.stand(standing)
        return {"allow": True}

    monkeypatch.setattr(link.Link, "ask", answer)
    folder.turn_dial(0)
    assert Agent("1", "chips-1").may(WRITE) == (standing == "open")


def test_a_subagent_and_a_review_work_on_after_a_completed_turn_at_the_level_of_now(folder):
    child = Agent("1", "chips-1").delegate("child")
    grandchild = child.delegate("grandchild")
    folder.stand("completed")
    review = Agent("2", "chips-1", task="its own", hooked=False)
    assert all(agent.may(WRITE) for agent in (child, grandchild, review))
    folder.turn_dial(1)
    for agent in (child, grandchild, review):
        assert (agent.may(READ), agent.may(WRITE)) == (True, False)


def test_a_call_that_code_makes_is_judged_as_the_code_was(folder):
    results = []

    def script():
        folder.turn_dial(1)
        results.extend(calls.around(*call, lambda _: "ran", task_id="x") for call in (READ, WRITE))

    assert Agent("1", "chips-1").may(("execute_code", {"code": ""}), script)
    assert [result == "ran" for result in results] == [True, False]
