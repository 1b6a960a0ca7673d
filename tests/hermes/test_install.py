"""`hermes install`, from a stand-in source."""

import os
import shutil
import signal

import pytest

from chips_hermes.cli import consent
from chips_hermes.hermes.install import installer, source
from chips_hermes.sandbox.bridge import Bridge
from chips_hermes.sandbox.waiting import until
from tests.hermes.upkeep import PASSWORD, checkout, cli, no_hermes, upstream

__all__ = ["checkout", "cli", "no_hermes", "upstream"]
pytestmark = pytest.mark.usefixtures("upstream")

INSTALL = ("hermes", "install", "--yes")


def left(home):
    paths = (home / ".hermes/hermes-agent", home / ".local/bin/hermes")
    return [path for path in paths if os.path.lexists(path)]


def test_the_published_installer_is_fetched_and_asks_nothing(cli, upstream, home):
    upstream.pages["/moved.sh"] = upstream.pages["/install.sh"]
    upstream.pages["/install.sh"] = (302, {"Location": "/moved.sh"}, b"")
    code, said = cli(*INSTALL)
    assert code == 0, said
    assert f"Installer got: --non-interactive --dir {home}/.hermes/hermes-agent\n" in said
    assert "Hermes 1.0.0 is installed, as ~/.local/bin/hermes." in said


@pytest.mark.parametrize("answer", [None, "", "n", "y"])
def test_nothing_is_fetched_without_a_yes(cli, upstream, home, monkeypatch, answer):
    monkeypatch.setattr(consent, "at_terminal", lambda: answer is not None)
    monkeypatch.setattr("builtins.input", lambda _: answer)
    code, said = cli("hermes", "install")
    assert upstream.installer in said
    assert (code == 0) == bool(upstream.asked) == bool(left(home)) == (answer == "y")


@pytest.mark.parametrize("form", ["{}", "file://{}", " {}/ "])
def test_a_checkout_is_installed_on_its_branch_by_its_own_installer(cli, upstream, form):
    upstream.git("checkout", "-b", "mine")
    upstream.commit({"version": "1.0.0+mine"})
    code, said = cli(*INSTALL, form.format(upstream.folder))
    assert code == 0, said
    assert "--branch mine" in said and "Hermes 1.0.0+mine is installed" in said
    assert upstream.asked == []


def test_a_folders_name_is_never_an_option_or_shell_text(cli, upstream, home, monkeypatch):
    monkeypatch.chdir(home)
    name = "--upload-pack=$(touch ran); touch ran"
    shutil.copytree(upstream.folder, home / name)
    code, said = cli(*INSTALL, "--", name)
    assert code == 0, said
    assert not list(home.rglob("ran"))


def test_a_password_is_used_and_neither_shown_nor_saved(cli, upstream, home):
    said = cli("hermes", "install", upstream.with_password())[1]
    code, refused = cli(*INSTALL, upstream.with_password("a-wrong-password"))
    assert code == 1 and f"git could not clone {upstream.private}" in refused
    code, done = cli(*INSTALL, upstream.with_password())
    assert code == 0, done
    assert PASSWORD not in said + done and "a-wrong-password" not in refused
    login = source.read(upstream.with_password()).login
    saved = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert PASSWORD.encode() not in saved and login.encode() not in saved


@pytest.mark.parametrize(
    "text",
    [
        "",
        "hermes-agent",
        "hermes-agent==0.19.0",
        "--upload-pack=x",
        "ext::sh -c x",
        "ssh://-oProxyCommand=x/y",
        "ssh://me:secret@git.invalid/x",
        "me:secret@git.invalid/x",
        "http://me:secret@git.invalid/x",
        "git://git.invalid/x",
        "https://me:secret/x@git.invalid/x",
        "https://me:1/secret@git.invalid/x",
        "https://me:secret#x@git.invalid/x",
        "https://git.invalid/x?token=secret",
        "https://[secret/x",
        "https://git.invalid/x\nsecret",
        "https://git.invalid/" + "x" * source.LONGEST,
    ],
    ids=lambda text: text[:40],
)
def test_what_is_no_source_is_refused_without_repeating_a_password(text):
    with pytest.raises(source.BadSource) as refusal:
        source.read(text)
    assert "secret" not in str(refusal.value) and refusal.value.fix


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("git@git.invalid:me/x.git", "git@git.invalid:me/x.git"),
        ("ssh://git@git.invalid:22/x", "ssh://git@git.invalid:22/x"),
        ("git+https://git.invalid/x", "https://git.invalid/x"),
        ("https://a-long-token@git.invalid/x", "https://git.invalid/x"),
    ],
)
def test_the_usual_forms_of_a_git_url_are_read(text, address):
    assert source.read(text).address == address


def test_it_never_installs_over_a_hermes_or_part_of_one(cli, upstream, checkout, home):
    assert "installed already, as ~/.local/bin/hermes" in cli(*INSTALL)[1]
    (home / ".local/bin/hermes").unlink()
    code, said = cli(*INSTALL, upstream.folder)
    assert code == 1 and "left alone: ~/.hermes/hermes-agent" in said
    assert (checkout / "main.py").exists() and upstream.asked == []


def test_it_says_what_would_keep_an_install_from_working(cli, upstream, home, monkeypatch):
    with installer.exclusively():
        assert "being installed or updated already" in cli(*INSTALL)[1]
    monkeypatch.setenv("PATH", str(home))
    assert "needs bash, git, curl, tar" in cli(*INSTALL)[1]
    monkeypatch.setenv("HERMES_BIN", "~/gone")
    assert "~/gone, from" in cli(*INSTALL)[1]
    assert upstream.asked == []


@pytest.mark.parametrize(
    ("files", "cause"),
    [({"install fails": "No room."}, "exit status 7"), ({"broken": "No module."}, "No module.")],
)
def test_a_failed_install_leaves_the_persons_files_and_can_be_redone(
    cli, upstream, home, files, cause
):
    (home / ".hermes").mkdir()
    (home / ".hermes/.env").write_text("MINE=1")
    upstream.commit(files)
    code, said = cli(*INSTALL)
    assert code == 1 and cause in said
    assert left(home) == [] and (home / ".hermes/.env").exists()
    (upstream.folder / next(iter(files))).unlink()
    upstream.commit({})
    assert cli(*INSTALL)[0] == 0


def test_a_repository_that_is_not_hermes_is_named_as_such(cli, upstream, home):
    (upstream.folder / installer.SCRIPT).unlink()
    upstream.commit({})
    assert "it has no scripts/install.sh" in cli(*INSTALL, upstream.folder)[1]
    assert left(home) == []


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ((503, {}, b"#!/bin/sh\necho Ran."), "answered 503"),
        ((200, {}, b"<html>Sign in</html>"), "not a script"),
        ((200, {"Content-Length": "999"}, b"#!/bin/sh\necho Ran."), "Could not fetch"),
        ((200, {}, b"#!/bin/sh\necho Ran.\n" + b"#" * installer.LARGEST), "limit of 2 MiB"),
        ((302, {"Location": "/install.sh"}, b""), "redirects too often"),
    ],
    ids=["an error", "a page", "cut short", "too large", "a loop"],
)
def test_only_a_whole_script_is_run(cli, upstream, page, cause):
    upstream.pages["/install.sh"] = page
    code, said = cli(*INSTALL)
    assert code == 1 and cause in said and "Ran." not in said


@pytest.mark.parametrize("url", ["http://a.invalid/x", "https://me:x@a.invalid/", "install.sh"])
def test_a_mirror_must_be_https(monkeypatch, url):
    monkeypatch.setenv(installer.VARIABLE, url)
    with pytest.raises(installer.ConfigError, match=installer.VARIABLE):
        installer.address()


async def test_an_install_that_is_ended_half_way_is_removed(upstream, home, no_hermes):
    (home / ".hermes").mkdir()
    (home / ".hermes/slow install").touch()
    with Bridge(home, home / ".hermes", env={installer.VARIABLE: upstream.installer}) as bridge:
        child = bridge.spawn(*INSTALL)
        await until(lambda: "Wrote the command." in child.output, "the installer's output")
        child.send(signal.SIGTERM)
        assert await child.wait() == 130
        assert left(home) == [] and "Traceback" not in child.output
