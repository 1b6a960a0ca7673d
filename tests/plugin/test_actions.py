import ast
import sys

import pytest

from chips_hermes import __version__
from chips_hermes.hermes import plugin
from chips_hermes.hermes_plugin import actions


@pytest.mark.parametrize(
    ("tool", "arguments", "asks_up_to"),
    [
        ("read_file", {"path": "a"}, 0),
        ("process", {"action": "poll"}, 0),
        ("process", {"action": "kill"}, 1),
        ("write_file", {"path": "a"}, 1),
        ("terminal", {"command": "ls | grep firm"}, 1),
        ("mcp__bank__balance_get", {}, 1),
        ("terminal", {"command": "cd a && /bin/rm b"}, 2),
        ("terminal", {"command": "git -C a push"}, 2),
        ("terminal", {"command": "find . -delete"}, 2),
        ("patch", {"patch": "*** Delete File: a"}, 2),
        ("cronjob", {"action": "remove"}, 2),
        ("web_search", {"query": "a"}, 2),
        ("send_message", {}, 2),
    ],
)
def test_a_call_needs_a_yes_up_to_its_level(tool, arguments, asks_up_to):
    action = actions.action_of(tool, arguments)
    assert action.asks_up_to == asks_up_to
    reads = ("read", "list", "get", "search", "fetch", "view", "lookup", "query")
    assert action.kind.endswith(reads) == (asks_up_to == 0)


def test_an_argument_that_is_named_as_a_secret_is_struck_at_any_depth():
    shown = actions.shown({"headers": [{"Authorization": "x"}], "password": "y", "max_tokens": 5})
    assert shown == {
        "headers": '[{"Authorization": "[secret]"}]',
        "password": "[secret]",
        "max_tokens": "5",
    }


def test_it_imports_only_the_standard_library_and_has_the_bridges_version():
    files = plugin.shipped()
    assert f"version: {__version__}\n" in files.pop("plugin.yaml")
    imported = set()
    for node in (node for text in files.values() for node in ast.walk(ast.parse(text))):
        if isinstance(node, ast.Import):
            imported |= {each.name for each in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            imported.add(node.module)
    assert {name.partition(".")[0] for name in imported} <= sys.stdlib_module_names
