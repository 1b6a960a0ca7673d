"""Fixtures for tests/ and e2e/. Every test has a temporary HOME and a clean environment."""

import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from chips_hermes.sandbox.chips import Chips
from chips_hermes.sandbox.hermes import CONSENT_SERVER, ScratchHermes
from chips_hermes.sandbox.hermes22 import Hermes22, Settings
from chips_hermes.sandbox.install import ENVIRON, VERSION, hermes_executable
from chips_hermes.sandbox.model import ScriptedModel
from chips_hermes.sandbox.waiting import block_on

pytest_plugins = ["tests.fast", "tests.workers"]

SHARED = Path(__file__).resolve().parent.parent / "shared"
USERS_OWN = ("CHIPS_", "XDG_", "HERMES_", "API_SERVER_", "DBUS_")

# How long an example takes says how busy the machine is, and nothing about the code.
settings.register_profile("untimed", deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("untimed")


def pytest_report_header():
    return f"real Hermes: {ENVIRON.get('HERMES_BIN') or VERSION}"


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.startswith(USERS_OWN) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(folder))
    return folder


@pytest.fixture(autouse=True)
def _fresh_model(model):
    yield
    model.reset()


@pytest.fixture(scope="session")
def shared():
    """The folder of public fixtures beside the checkout."""
    if not (SHARED / "hermes-0.22").is_dir():
        pytest.skip(f"needs the public fixtures in {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
def model():
    """The scripted model. After each test its holds are released and its records forgotten."""
    with ScriptedModel() as model:
        yield model


@pytest.fixture(scope="session")
def hermes_bin(pytestconfig):
    """The real Hermes's command: the one that HERMES_BIN names, or else the official release."""
    if pytestconfig.getoption("fast"):
        pytest.fail("This test asks for the real Hermes while it runs. Mark it as slow.")
    return hermes_executable()


@pytest.fixture(scope="session")
def hermes(tmp_path_factory, model, hermes_bin):
    """The real Hermes, shared by all tests: one that stops or changes it uses `make_hermes`.

    It also serves the profile "research" at /p/research, and has the tools `consent.TOOLS`.
    """
    hermes = ScratchHermes(tmp_path_factory.mktemp("hermes"), model, CONSENT_SERVER, ["research"])
    block_on(hermes.start())
    yield hermes
    block_on(hermes.close())
    ran_a_job = any(hermes.home.glob("cron/output/*"))
    assert not ran_a_job, "A test ran a job on the shared Hermes. 0.19 then declines every consent."


@pytest.fixture
def consents(any_hermes):
    """Skips a test of `consent.TOOLS` on a Hermes that was installed without its extra "mcp"."""
    if isinstance(any_hermes, ScratchHermes):
        python = any_hermes.executable.with_name("python3")
        lacks = (
            "import importlib.util as u; print(u.find_spec('gateway') and not u.find_spec('mcp'))"
        )
        if python.exists() and subprocess.check_output([python, "-Ic", lacks]).strip() == b"True":
            pytest.skip('this Hermes was installed without its extra "mcp", so it has no consents')


@pytest.fixture(scope="session")
def plugged_hermes(tmp_path_factory, model, hermes_bin):
    """Like `hermes`, with the plugin installed."""
    hermes = ScratchHermes(tmp_path_factory.mktemp("hermes"), model, None, ["research"])
    hermes.install_plugin()
    block_on(hermes.start())
    yield hermes
    block_on(hermes.close())


@pytest.fixture
async def make_hermes(tmp_path_factory, model, hermes_bin):
    """`await make_hermes(config, profiles=..., multiplex=..., start=...)`: a test's own Hermes."""
    made = []

    async def make(config=None, *, profiles=(), multiplex=True, start=True):
        hermes = ScratchHermes(
            tmp_path_factory.mktemp("hermes"), model, config, profiles, multiplex
        )
        made.append(hermes)
        if start:
            await hermes.start()
        return hermes

    yield make
    for hermes in made:
        await hermes.close()


@pytest.fixture
async def hermes22(tmp_path_factory, model):
    """The stand-in Hermes 0.22, a test's own. It really runs commands, and serves "research"."""
    root = tmp_path_factory.mktemp("hermes22")
    async with Hermes22(root, model, None, ["research"], Settings(execute=True)) as hermes:
        yield hermes


@pytest.fixture(params=["real", "stand-in"])
def any_hermes(request):
    """Runs a test twice: on the real Hermes, and on the stand-in 0.22.

    The real one may be any release. Where releases differ, ask `await hermes.supports(feature)`.
    """
    return request.getfixturevalue({"real": "hermes", "stand-in": "hermes22"}[request.param])


@pytest.fixture
async def chips():
    """The stand-in Chips, a test's own. Its `limits` can be changed at any time."""
    async with Chips() as chips:
        yield chips
