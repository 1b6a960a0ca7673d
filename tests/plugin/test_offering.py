"""The list of deferred tools that a session of 0.22 keeps from its first turn."""

import pytest

from chips_hermes.hermes_plugin import host, offering

CATALOG = "Search tools.\n\nDeferred tool catalog (call schemas via `tool_describe`):\n"
OFFERED = ["process_start", "process_stop"]


@pytest.fixture(autouse=True)
def _toolset_is_on(monkeypatch):
    monkeypatch.setattr(host, "has_toolset", lambda name: name == "chips")


def request_with(description, *direct):
    named = [{"name": "tool_search", "description": description}, *({"name": n} for n in direct)]
    return {"tools": [{"type": "function", "function": function} for function in named]}


def test_an_offered_tool_that_the_list_lacks_is_added_once():
    old = CATALOG + "chips tools (1):\n- chips_ask: Ask."
    request = offering.completed(request_with(old, "process_stop"), OFFERED)
    added = request["tools"][0]["function"]["description"].removeprefix(old).splitlines()
    assert [line.partition(":")[0] for line in added] == ["", "More chips tools", "- process_start"]
    assert offering.completed(request, OFFERED) == request


@pytest.mark.parametrize(
    "description",
    [CATALOG + "chips tools (3):\nchips_ask, process_start, process_stop", "Search 40 tools."],
)
def test_a_list_of_bare_names_or_no_list_at_all_is_left_alone(description):
    assert offering.completed(request_with(description), OFFERED) == request_with(description)


def test_nothing_is_added_where_the_config_turns_the_toolset_off(monkeypatch):
    monkeypatch.setattr(host, "has_toolset", lambda name: False)
    assert offering.completed(request_with(CATALOG), OFFERED) == request_with(CATALOG)
