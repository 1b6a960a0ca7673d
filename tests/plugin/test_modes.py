"""What the plugin makes of a mode, and of the bridge's own commands, with no bridge."""

import time

import pytest

from chips_hermes.hermes_plugin import actions, host, modes, reserved


def levels(**rooms):
    every = {room: {"level": level, "has_rules": False} for room, level in rooms.items()}
    return {"elsewhere": {"level": 0, "has_rules": False}, "rooms": every}


@pytest.mark.parametrize(("left", "level"), [(None, 3), (3600, 3), (-1, 1)])
def test_a_pick_holds_until_its_time_is_up(left, level):
    until = None if left is None else time.time() + left
    dial = levels(here=1) | {"pick": levels(here=3) | {"until": until, "flagged": True}}
    expected = {"level": level, "has_rules": False, "flagged": level == 3}
    assert modes.setting(dial, ["here"]) == expected


@pytest.mark.parametrize(
    ("rooms", "level"), [(["a", "b"], 2), (["b", "a"], 2), (["a", "unknown"], 0), (["c"], None)]
)
def test_the_strictest_room_holds(rooms, level):
    assert modes.setting(levels(a=3, b=2, c=None), rooms)["level"] == level


@pytest.mark.parametrize(
    "text",
    [
        *(f"chips-hermes {' '.join(command)} x" for command in reserved.COMMANDS),
        "~/.local/bin/chips-hermes --config 'a b.json' setup --yes",
        "cd /tmp && env A=1 chips-hermes \\\n  leave",
        "bash -c \"chips''-hermes se\\tup\"",
        "uvx chips-hermes@latest panel&",
        "chips-hermes try --panel --no-open",
        "chips-hermes try --pa",
        "CHIPS_JOIN_LINK=$LINK chips-hermes bridge restart",
        "chips-hermes bridge stop",
        "chips-hermes bridge $VERB",
        "chips-hermes keep http://127.0.0.1:4431/j/link",
        "chips-hermes gateway restart --url http://127.0.0.1:8642",
        "chips-hermes setup --plan 0123456789abcdef",
        "$(which chips-hermes) agents add Bo",
        "B=chips-hermes; $B setup",
        "echo setup | xargs chips-hermes",
        "chips-hermes $VERB",
        "chips-hermes workflow `cat verb`",
        "~/src/chips-hermes/run setup",
        "CHIPS-HERMES setup",
        'subprocess.run(["chips-hermes","workflow","approve","a"])',
        "from chips_hermes.cli import main; main(['leave'])",
        'os.system("true\\nchips-hermes panel")',
    ],
)
def test_a_command_of_the_bridges_own_is_known_however_it_is_written(text):
    assert reserved.is_run_by(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "chips-hermes status --json",
        "chips-hermes workflow check $FILE",
        "chips-hermes ps; chips-hermes logs",
        "ls ~/chips-hermes/agents",
        "python ~/chips-hermes/agents/Ada/tool.py setup",
        "cd ~/chips-hermes && ls agents",
        "hermes setup",
        "chips-hermes try",
        "chips-hermes logs | grep gateway",
    ],
)
def test_other_commands_are_left_alone(text):
    assert not reserved.is_run_by(text)


@pytest.mark.parametrize(
    ("answers", "why"),
    [
        ({"detect_dangerous_command": (False, None, None)}, ""),
        ({"detect_dangerous_command": (True, "key", "recursive delete")}, "recursive delete"),
        ({}, "this Hermes could not be asked whether it is dangerous"),
        (
            {"detect_dangerous_command": (False,), "check_command_security": {"action": "warn"}},
            "security scan",
        ),
    ],
)
def test_a_command_is_flagged_by_a_pattern_or_the_scanner_or_in_doubt(monkeypatch, answers, why):
    monkeypatch.setattr(host, "_borrow", lambda _, name, *given: answers.get(name))
    action = actions.as_flagged("terminal", {"command": "ls"})
    assert (action.danger if action else "") == why
