"""`agents list`, `add` and `remove`, with no bridge behind them."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chips_hermes.base import jsonedit
from chips_hermes.base.jsonfile import parse_object
from chips_hermes.cli import main
from chips_hermes.config import load

NOTED = """// My bridge.
{
  "_note": "Keep [this], please",
  "allow": ["owner",],  # Only me.
  "agents": [
    {"name": "Main"},  // The first.
    /* Papers. */
    {
      "name": "Zoë",
      "profile": "research"
    }  // The last.
  ]
}
"""


@pytest.fixture
def agents(capsys, hermes22, monkeypatch):
    monkeypatch.setenv("HERMES_HOME", str(hermes22.home))

    def run(*words):
        with pytest.raises(SystemExit) as ended:
            main(["agents", *words])
        return ended.value.code, "".join(capsys.readouterr())

    return run


@pytest.fixture
def file(paths):
    paths.config.parent.mkdir(parents=True, exist_ok=True)
    paths.config.write_text(NOTED)
    return paths.config


def names():
    return [agent.called for agent in load().agents]


def test_with_no_config_main_stays_first(agents, home, monkeypatch):
    monkeypatch.chdir(home)
    code, said = agents("add", 'A "b" // c', "--folder", "work")
    assert (code, "No bridge is running" in said) == (0, True)
    listed = json.loads(agents("list", "--json")[1])["agents"]
    assert [(agent["name"], agent["folder"]) for agent in listed] == [
        ("Hermes", ""),
        ('A "b" // c', str(home / "work")),
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_adding_and_removing_gives_back_the_same_bytes(agents, file, encoding, line_end):
    before = NOTED.replace("\n", line_end).encode(encoding)
    file.write_bytes(before)
    assert agents("add", "李")[0] == 0
    assert names() == ["Main", "Zoë", "李"]
    assert agents("remove", "李")[0] == 0
    assert file.read_bytes() == before


def test_a_link_and_its_files_mode_and_notes_stay(agents, file, tmp_path):
    real = file.rename(tmp_path / "real.json")
    real.chmod(0o640)
    file.symlink_to(real)
    assert agents("remove", "ZOË")[0] == 0
    assert file.is_symlink() and real.stat().st_mode & 0o777 == 0o640 and names() == ["Main"]
    assert all(note in real.read_text() for note in ("The first", "Papers", "The last", "[this]"))


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["add", "main"], "already"),
        (["add", " "], "The name is empty"),
        (["add", "x" * 121], "longer than"),
        (["add", "a\x1b"], "control character"),
        (["add", "a\udcff"], "The name"),
        (["add", "Ada", "--profile", "../x"], "--profile is not a profile's name"),
        (["add", "Ada", "--profile", "lost"], "hermes profile create lost"),
        (["add", "Ada", "--folder", "/dev/null/x"], "is not a folder"),
        (["remove", "Main"], "is Main"),
        (["remove", "Nobody"], "The config has: Main, Zoë"),
        (["remove", ""], "No agent is called"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(agents, file, words, said):
    code, output = agents(*words)
    assert (code, file.read_text()) == (1, NOTED) and said in output


def test_a_config_that_is_broken_or_read_only_is_left_alone(agents, file):
    file.chmod(0o400)
    assert "read-only" in agents("add", "Ada")[1]
    file.chmod(0o600)
    file.write_text('{"agents": [')
    assert "not valid JSON" in agents("add", "Ada")[1]
    assert file.read_text() == '{"agents": ['


GAPS = st.lists(
    st.sampled_from([" ", "\n", "\r\n", "\t", "/* ], */", "// },\n", "# x\n"]), max_size=3
)


@settings(derandomize=True, max_examples=300)
@given(st.data(), st.sampled_from(["absent", "null", 0, 1, 2, 3]), st.booleans())
def test_an_edit_of_any_layout_changes_only_the_list(data, count, last_commas):
    items = [{"name": f"a,]{number}"} for number in range(count)] if type(count) is int else []
    end = [","] * last_commas
    listed = [token for item in items for token in (json.dumps(item), ",")][:-1]
    value = ["null"] if count == "null" else ["[", *listed, *(end if items else []), "]"]
    field = [] if count == "absent" else [",", '"agents"', ":", *value]
    tokens = ["", "{", '"_agents"', ":", '"agents"', *field, *end, "}"]
    text = "".join(token + "".join(data.draw(GAPS)) for token in tokens)

    def check(edited, expected):
        fields = parse_object(edited, "The text")
        assert fields == {"_agents": "agents", "agents": expected}
        assert all(edited.count(note) == text.count(note) for note in ("/* ], */", "// },", "# x"))

    check(jsonedit.append(text, "agents", [{}, {"name": "new"}]), [*items, {}, {"name": "new"}])
    for index in range(len(items)):
        check(jsonedit.remove(text, "agents", index), items[:index] + items[index + 1 :])


@settings(derandomize=True, max_examples=200)
@given(st.data(), st.integers(0, 3), st.booleans(), st.sampled_from([None, "é // ]", ["a"]]))
def test_setting_a_field_in_any_layout_changes_only_that_field(data, count, last_commas, value):
    inner = {f"f{number}": "a,}" for number in range(count)}
    pairs = [token for name in inner for token in (f'"{name}"', ":", '"a,}"', ",")]
    entry = ["{", *(pairs if last_commas else pairs[:-1]), "}"]
    tokens = ["", "{", '"f0"', ":", "1", ",", '"agents"', ":", "[", "{}", ",", *entry, "]", "}"]
    # A comment between a name and its value goes with them.
    gaps = [[" "] if token == ":" or '"f' in token else data.draw(GAPS) for token in tokens]
    text = "".join(token + "".join(gap) for token, gap in zip(tokens, gaps, strict=True))
    for field in [*inner, "new"]:
        edited = jsonedit.put(text, ["agents", 1], field, value)
        expected = {name: it for name, it in (inner | {field: value}).items() if it is not None}
        assert parse_object(edited, "The text") == {"f0": 1, "agents": [{}, expected]}
        assert all(edited.count(note) == text.count(note) for note in ("/* ], */", "// },", "# x"))
