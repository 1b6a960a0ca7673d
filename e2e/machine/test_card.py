"""The gallery card, played as a person does, with the launcher packed and run as Chips runs it."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from chips_hermes import __version__
from chips_hermes.chips.join import CAPABILITIES
from chips_hermes.sandbox.install import ENVIRON
from e2e.checkout import CHECKOUT, copy_source
from tests.service.supervisors import LABEL, Launchd

[CARD] = json.loads((CHECKOUT / "connector/connectors.json").read_text())["connectors"]
SLOW = 400

pytestmark = [
    pytest.mark.skipif(not shutil.which("npm"), reason="needs Node and npm"),
    pytest.mark.slow,
    pytest.mark.timeout(900),
]


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    """The tarball, unpacked where nothing else of the checkout is. No script of its is run."""
    folder = tmp_path_factory.mktemp("packed") / "Application Support"
    source = copy_source(folder / "source")
    shutil.copy(CHECKOUT / "connector/.gitignore", source / "connector")
    (folder / ".gitignore").write_text("*.py\n")  # As above Chips's data in a home kept in git.
    pack = ["npm", "pack", "--offline", "--silent", "--cache", folder / "cache"]
    subprocess.run(pack, cwd=source / "connector", env=ENVIRON, check=True, capture_output=True)
    [tarball] = (source / "connector").glob("*.tgz")
    subprocess.run(["tar", "-xzf", tarball, "-C", folder], check=True)
    shutil.rmtree(source)
    return folder / "package"


def pip_settings():
    """The user's own, which say where packages come from."""
    config = Path(ENVIRON.get("XDG_CONFIG_HOME") or f"{ENVIRON['HOME']}/.config", "pip/pip.conf")
    theirs = re.compile(r"PIP_.*|SSL_CERT_.*|.*_PROXY", re.IGNORECASE)
    settings = {name: value for name, value in ENVIRON.items() if theirs.fullmatch(name)}
    return {"PIP_CONFIG_FILE": str(config), "NO_PROXY": "127.0.0.1"} | settings


class Connect:
    """What `chips connect hermes` and `chips disconnect hermes` do with the package."""

    def __init__(self, bridge, package):
        self.bridge = bridge
        [main] = json.loads((package / "package.json").read_text())["bin"].values()
        bridge.command = [shutil.which("node"), str(package / main), *CARD.get("args", [])]

    async def __call__(self, link=None):
        env = {"CHIPS_STEPS": "json", "CHIPS_STOP_COMMAND": "chips disconnect hermes"}
        env |= {"CHIPS_JOIN_LINK": link} if link else {}
        done = await self.bridge.run("--keep", env=env, timeout=SLOW)
        self.output = done.output
        self.steps = [
            json.loads(line) for line in re.findall("^chips-step (.*)", done.output, re.M)
        ]
        return done.code

    async def stops(self, link):
        """Its words for the person."""
        assert await self(link) == 1, self.output
        assert self.steps[-1]["step"] == "failed" and "Your link is still good." in self.output
        return self.steps[-1]


def test_the_card_names_the_package_and_asks_for_what_the_bridge_does(package):
    manifest = json.loads((package / "package.json").read_text())
    assert manifest["version"] == __version__ and "dependencies" not in manifest
    assert CARD["package"] == f"{manifest['name']}@{__version__.partition('.')[0]}"
    assert set(CAPABILITIES) <= set(CARD["capabilities"])
    assert len(CARD["line"]) <= 120 and len(CARD["needs"]) <= 120 and "{link}" in CARD["command"]


@pytest.mark.skipif(sys.platform == "darwin", reason="Homebrew's Python would be found")
async def test_with_no_python_it_says_how_to_get_one(chips, hermes22, make_bridge, package):
    connect = Connect(make_bridge(hermes22, env={"PATH": "/nowhere"}), package)
    assert "apt install python3" in (await connect.stops(chips.link()))["copy"]


async def test_a_person_gets_from_the_card_to_a_service_one_fix_at_a_time(
    chips, own_hermes, make_bridge, make_supervisor, turn_api_server_off, package, tmp_path
):
    bridge = make_bridge(own_hermes, env=pip_settings())
    supervisor = make_supervisor(Launchd, bridge.home)
    (supervisor.bin / "python3").symlink_to(Path(sys.executable).resolve())
    bridge.env["PATH"] = supervisor.path
    connect, link = Connect(bridge, package), chips.link(CARD["capabilities"])
    command = bridge.home / ".local/bin/chips-hermes"

    def do_as_told(words):
        name, *rest = words.split()
        assert name == command.name
        subprocess.run([command, *rest], env=bridge.env, check=True, capture_output=True)

    bridge.env |= {"HERMES_HOME": str(tmp_path / "none"), "HERMES_BIN": str(tmp_path / "hermes")}
    assert "no Hermes home" in (await connect.stops(link))["says"]

    bridge.env |= {"HERMES_HOME": str(own_hermes.home), "HERMES_BIN": str(own_hermes.executable)}
    turn_api_server_off()
    do_as_told((await connect.stops(link))["copy"] + " --yes")
    assert "API server is off" in connect.output and "Installing" not in connect.output
    do_as_told((await connect.stops(link))["copy"])
    assert "is not answering" in connect.output

    bridge.env["API_SERVER_KEY"] = "not-the-key-that-hermes-has"
    assert "refused the key" in (await connect.stops(link))["says"]
    del bridge.env["API_SERVER_KEY"]
    assert chips.join_of(link).state == "allowed" and not supervisor.file.exists()

    assert await connect(link) == 0, connect.output
    assert [step["step"] for step in connect.steps] == ["checking", "checked", "joining", "keeping"]
    assert connect.steps[-1]["label"] == LABEL and "chips disconnect hermes" in connect.output
    first = chips.home
    await first.next_reply()

    assert await connect(link) == 0, connect.output
    assert (await first.turn("[[say One.]]")).reply == "One."
    assert len(first.replies) == 2 and len(chips.harnesses) == 1

    assert await connect(chips.link(CARD["capabilities"])) == 0, connect.output
    await chips.home.next_reply()
    assert (await chips.home.turn("[[say Two.]]")).reply == "Two."
    assert [each.connected for each in chips.harnesses] == [False, True]

    # It stops even when the launcher's own environment is broken, and nothing can be installed.
    command.resolve().unlink()
    stopped = await bridge.run("--stop", env={"PIP_NO_INDEX": "1"})
    assert stopped.code == 0, stopped.output
    await chips.disconnected()
    assert not supervisor.file.exists() and not command.is_symlink()
