"""Hermes's context files, as people and Hermes leave them."""

import os

import pytest

from chips_hermes.base import redact
from chips_hermes.errors import HermesError
from chips_hermes.hermes import context

TEXT = "Café first.\nThen “work”.\n"


@pytest.fixture
def place_of(home):
    (home / "project").mkdir()

    def place_of(name, config=""):
        (home / "config.yaml").write_text(config)
        return next(each for each in context.places(home, home / "project") if each.name == name)

    return place_of


def save(place, text):
    return context.save(place, text, context.read(place).hash)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_in_utf_8_reads_alike_however_it_was_saved(place_of, encoding, newline):
    place = place_of("SOUL.md")
    place.path.write_bytes(TEXT.replace("\n", newline).encode(encoding))
    assert context.read(place) == context.Content(TEXT)
    assert not save(place, TEXT)


@pytest.mark.parametrize(
    ("saved", "why"),
    [
        (TEXT.encode() + b"A stray \xff byte.\n", "Line 3 is not UTF-8"),
        (TEXT.replace("\n", "\r\n").encode("utf-8-sig") + b"\xe9", "Line 3 is not UTF-8"),
        (TEXT.replace("\n", "\r").encode() + b"\xe2\x80", "Line 3 is not UTF-8"),
        (TEXT.encode("cp1252"), "Line 1 is not UTF-8"),
        (TEXT.encode("utf-16"), "Line 1 is not UTF-8"),
        ("Plain.".encode("utf-16-le"), "not text in UTF-8"),
    ],
    ids=range(6),
)
@pytest.mark.parametrize("name", ["SOUL.md", "AGENTS.md", "USER.md", "MEMORY.md"])
def test_a_file_that_is_not_utf_8_is_read_only_and_keeps_every_byte(place_of, name, saved, why):
    place = place_of(name)
    place.path.parent.mkdir(exist_ok=True)
    place.path.write_bytes(saved)
    assert why in context.read(place).why_read_only
    with pytest.raises(HermesError, match=why):
        save(place, "New.")
    assert place.path.read_bytes() == saved


def test_saving_nothing_makes_no_file(place_of):
    place = place_of("AGENTS.md")
    assert not save(place, "") and not place.path.exists()


def test_a_save_keeps_a_link_and_the_mode(place_of, home):
    place, target = place_of("SOUL.md"), home / "dotfiles.md"
    target.touch(mode=0o640)
    place.path.symlink_to(target)
    save(place, "New.")
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("New.", 0o640)


@pytest.mark.parametrize(
    ("name", "config", "limit"),
    [
        ("MEMORY.md", "", 2200),
        ("USER.md", "memory: {user_char_limit: 10}", 10),
        ("SOUL.md", "", 20_000),
        ("SOUL.md", "model: {context_length: 200000}", 48_000),
        ("AGENTS.md", "context_file_max_chars: 30", 30),
    ],
)
def test_a_text_may_fill_hermess_limit_and_no_more(place_of, name, config, limit):
    place = place_of(name, config)
    assert save(place, "é" * limit)
    with pytest.raises(HermesError, match=f"takes {limit:,} characters"):
        save(place, "x" * (limit + 1))
    assert place.path.read_text() == "é" * limit


def link_outside(path):
    (outside := path.parent.parent / "private").write_text("Private.")
    path.symlink_to(outside)


def holding_a_key(path):
    redact.remember("Private-key-0123")
    path.write_text("Use Private-key-0123.")


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (link_outside, "outside the project"),
        (holding_a_key, "holds a key"),
        (os.mkfifo, "not a regular file"),
        (os.mkdir, "is a folder"),
        (lambda path: path.write_bytes(b"PK\3\4\0\0"), "not text"),
        (lambda path: path.write_bytes(b"x" * 2_000_000), "too large"),
        (lambda path: path.with_name("HERMES.md").write_text("Rules."), "HERMES.md in its place"),
    ],
)
def test_a_file_that_cannot_be_edited_safely_is_read_only_with_why(place_of, spoil, why):
    spoil(place_of("AGENTS.md").path)
    place = place_of("AGENTS.md")
    content = context.read(place)
    assert why in content.why_read_only and "Private" not in content.text
    with pytest.raises(HermesError, match=why):
        save(place, "New.")


def test_the_project_is_the_configs_folder_then_the_envs_then_the_users_home(home):
    (hermes := home / ".hermes").mkdir()
    (hermes / "config.yaml").write_text("terminal: {cwd: .}")
    assert context.project_folder(hermes) == home
    (hermes / ".env").write_text("MESSAGING_CWD=/srv/chat")
    assert str(context.project_folder(hermes)) == "/srv/chat"
    (hermes / "config.yaml").write_text("terminal: {cwd: ~/code}")
    assert context.project_folder(hermes) == home / "code"
