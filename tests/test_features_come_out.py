"""A feature's folder can be deleted, with its name in FEATURES, and the rest still works.

All are deleted at once. No feature imports another, so whatever holds on to one fails here too.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import chips_hermes
from chips_hermes.config import FEATURES
from chips_hermes.sandbox.bridge import Bridge


def command_without(features, folder):
    """Copy the package less these features, and give the command that runs the copy."""
    package = folder / "chips_hermes"
    shutil.copytree(Path(chips_hermes.__file__).parent, package)
    config = package / "config.py"
    for name in features:
        shutil.rmtree(package / "features" / name)
        text, lines = re.subn(rf'(?m)^    "{name}",\n', "", config.read_text(), count=1)
        assert lines == 1
        config.write_text(text)
    main = f"import sys; sys.path.insert(0, {str(folder)!r}); from chips_hermes.cli import main"
    return [sys.executable, "-P", "-c", f"{main}; main()"]


@pytest.mark.slow
async def test_the_bridge_chats_and_leaves_with_every_feature_deleted(
    chips, hermes22, home, tmp_path
):
    command = command_without(FEATURES, tmp_path)
    with Bridge(home, hermes22.home, env={"TMPDIR": str(tmp_path)}, command=command) as bridge:
        await bridge.start(chips.link())
        await chips.home.next_reply()
        assert (await chips.home.turn("[[say Hello.]]")).reply == "Hello."

        assert (await bridge.run("status")).code == 0
        doctor = await bridge.run("doctor", "--json")
        assert "Traceback" not in doctor.output, doctor.output
        levels = {check["check"]: check["level"] for check in json.loads(doctor.output)["checks"]}
        assert (levels["bridge"], levels["state"]) == ("ok", "ok")

        await bridge.stop()
        for words in (["leave"], ["leave", "--purge", "--yes"]):
            left = await bridge.run(*words)
            assert left.code == 0, left.output
        assert not bridge.paths.state.exists()
        assert "Traceback" not in bridge.output
    assert chips.faults == []


@pytest.mark.slow
def test_the_panels_other_routes_load_without_the_features_and_their_pages(tmp_path):
    command_without(FEATURES, tmp_path)
    routes = tmp_path / "chips_hermes" / "panel" / "routes"
    shutil.rmtree(routes / "workflows")
    for page in ("processes.py", "record.py"):
        (routes / page).unlink()
    load = "from chips_hermes.panel import app, routes; routes.routers(); print(app.__file__)"
    loaded = subprocess.check_output([sys.executable, "-c", load], cwd=tmp_path, text=True)
    assert Path(loaded.strip()).is_relative_to(tmp_path)
