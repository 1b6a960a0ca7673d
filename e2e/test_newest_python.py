"""The bridge and the plugin on Python 3.14, which today's Hermes runs on, against the stand-ins."""

import json
import shutil
import subprocess

import pytest

from chips_hermes.hermes import plugin
from chips_hermes.sandbox.install import ENVIRON
from e2e.checkout import copy_source
from e2e.test_installed import Environment, call
from tests.service.supervisors import Launchd, make_supervisor

__all__ = ["make_supervisor"]
pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

SLOW = 180
STRICT = {"PYTHONWARNINGS": "error::DeprecationWarning,error::SyntaxWarning"}
WITH_NO_HOMEBREW = (
    "from chips_hermes import cli; from chips_hermes.sandbox import install; "
    "install.USUAL_FOLDERS = (); cli.main()"
)
REGISTER = """
import json, sys
sys.path.insert(0, sys.argv[1])
import chips

class Context:
    def __getattr__(self, method):
        return lambda name, *rest, **more: registered.append([method, name])

registered = []
chips.register(Context())
print(json.dumps(registered))
"""


@pytest.fixture(scope="module")
def python():
    found = ENVIRON.get("PYTHON_3_14") or shutil.which("python3.14")
    if not found:
        pytest.skip("needs python3.14 on PATH, or named in PYTHON_3_14")
    assert subprocess.check_output([found, "-V"]).startswith(b"Python 3.14.")
    return found


def test_the_plugin_registers_with_only_the_standard_library(python, tmp_path):
    folder = plugin.folder(tmp_path)
    folder.mkdir(parents=True)
    for name, text in plugin.shipped().items():
        (folder / name).write_text(text)
    command = [python, "-IS", "-W", "error", "-c", REGISTER, folder.parent]
    registered = json.loads(subprocess.check_output(command))
    assert ["register_middleware", "tool_execution"] in registered
    assert ["register_tool", "chips_ask"] in registered


async def test_a_wheel_keeps_a_service_that_answers_a_card_and_is_purged(
    python, chips, hermes22, make_bridge, make_supervisor, tmp_path
):
    environment = Environment(tmp_path / "environment", python)
    environment.install(copy_source(tmp_path / "source"))  # pip builds the wheel.
    temporary = {"TMPDIR": str(tmp_path)}
    bridge = make_bridge(hermes22, env=STRICT | temporary, command=environment.command)
    supervisor = make_supervisor(Launchd, bridge.home)
    bridge.env["PATH"] = supervisor.path

    kept = await bridge.run("keep", env={"CHIPS_JOIN_LINK": chips.link()}, timeout=SLOW)
    assert kept.code == 0, kept.output
    await chips.home.next_reply()
    chips.home.say("[[run rm -rf drafts]][[say Gone.]]")
    run = await chips.home.next_run()
    (await run.next_card()).approve()
    await run.ended()
    assert (run.reply, hermes22.commands) == ("Gone.", ["rm -rf drafts"])
    assert "Traceback" not in bridge.log

    for words in (["status"], ["leave", "--purge", "--yes"]):
        done = await bridge.run(*words, timeout=SLOW)
        assert done.code == 0, done.output
    assert not (supervisor.pid or bridge.paths.state.exists())


async def test_run_builds_on_it_and_only_try_asks_for_an_older_one(
    python, chips, hermes22, start_bridge, tmp_path
):
    source = copy_source(tmp_path / "source")
    call("env", f"PYTHON={python}", source / "run", "--version")
    assert (source / ".venv" / "lib" / "python3.14").is_dir()
    bridge = await start_bridge(hermes22, env=STRICT, command=[str(source / "run")])
    assert (await chips.home.turn("[[say Hello.]]")).reply == "Hello."
    assert await bridge.stop() == 0

    bridge.command = [str(source / ".venv" / "bin" / "python"), "-c", WITH_NO_HOMEBREW]
    refused = await bridge.run("try", env={"PATH": "/nowhere"})
    assert (refused.code, "needs Python 3.11, 3.12 or 3.13" in refused.output) == (1, True)
