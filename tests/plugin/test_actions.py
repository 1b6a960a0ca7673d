import ast
import json
import subprocess
import sys

import pytest

from chips_hermes import __version__
from chips_hermes.hermes import plugin
from chips_hermes.hermes_plugin import actions, showing
from chips_hermes.sandbox.hermes import ScratchHermes
from chips_hermes.sandbox.waiting import block_on

LIST_TOOLS = (
    "import json, model_tools; from tools.registry import registry;"
    "print(json.dumps(registry.get_all_tool_names()))"
)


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
        ("todo_list", {"todos": []}, 0),
        ("process_manage", {"action": "list"}, 0),
        ("process_manage", {"action": "submit", "data": "y"}, 1),
        ("process_manage", {"action": "submit", "data": "rm notes"}, 2),
        ("terminal", {"command": "r''m notes"}, 2),
        ("patch", {"patch": "***Delete  File: a"}, 2),
        ("memory", {"operations": [{"action": "add"}]}, 1),
        ("memory", {"operations": [{"action": "add"}, {"action": "remove"}]}, 2),
        ("skill_manage", {"operations": [{"action": "delete"}]}, 2),
        ("skill_manage", {"operations": '[{"action": " Delete"}]'}, 2),
        ("cronjob", {"action": "list", "operations": [{"action": "create"}]}, 1),
        ("yb_send_dm", {}, 2),
    ],
)
def test_a_call_needs_a_yes_up_to_its_level(tool, arguments, asks_up_to):
    action = actions.action_of(tool, arguments)
    assert action.asks_up_to == asks_up_to
    reads = ("read", "list", "get", "search", "fetch", "view", "lookup", "query")
    assert action.kind.endswith(reads) == (asks_up_to == 0)


def test_each_tool_of_the_hermes_under_test_has_a_class(hermes_bin, model, tmp_path):
    home = ScratchHermes(tmp_path, model)
    python = hermes_bin.resolve().with_name("python")
    listed = subprocess.run(
        [python, "-c", LIST_TOOLS], env=home.env, capture_output=True, text=True, check=True
    )
    block_on(home.close())
    tools = json.loads(listed.stdout.splitlines()[-1])
    assert {"terminal", "read_file", "memory"} <= set(tools)
    assert [name for name in tools if not actions.is_known(name)] == []
    assert not actions.is_known("a_tool_of_a_later_release")


def test_an_argument_that_is_named_as_a_secret_is_struck_at_any_depth():
    arguments = {"headers": [{"Authorization": "x"}], "password": "y", "max_tokens": 5}
    assert showing.card("mcp__a__b", arguments)["input"] == {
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
