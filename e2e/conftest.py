"""Fixtures for tests that run the installed command between the stand-in Chips and a Hermes.

    async def test_a_room_gets_an_answer(room):
        assert (await room.turn("[[say Hello.]]")).reply == "Hello."

    async def test_a_restart_changes_nothing(chips, start_bridge, any_hermes):
        bridge = await start_bridge(any_hermes, {"allow": ["owner"]}, env={"TZ": "UTC"})
        await bridge.kill()
        await bridge.start()

chips           The stand-in Chips: see `sandbox.chips`. Set `chips.limits` before a bridge starts.
start_bridge    `await start_bridge(hermes, config, env=, capabilities=)`: a `sandbox.bridge.Bridge`
                that has joined by a link, is connected, and whose hello has been read.
make_bridge     `make_bridge(hermes, config, env=, command=)`: one that has not run yet, in a HOME
                of its own. Then await `bridge.start(chips.link())` or `bridge.run("doctor")`.
bridge, room    A started bridge on the shared real Hermes, and its home room.

The Hermes fixtures and `model` are in ../conftest.py; the model's markers are in `sandbox.script`.

A test that passes still fails at teardown if:
- the stand-in found a fault, such as a refused event or a run left open. End each run, or name the
  faults that the test provokes: `@pytest.mark.allow_faults("A run was left open")`;
- an event does not fit the schema in ../shared, where that is present;
- a bridge printed or logged a traceback, or a key is in its output, its log or an event.

A failure's report ends with each bridge's output and log. Every process is ended for you.
"""

import contextlib
import json
import re
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from chips_hermes.sandbox.bridge import Bridge
from chips_hermes.sandbox.chips import CAPABILITIES, Chips, Limits
from chips_hermes.sandbox.waiting import PATIENCE

SCHEMA = Path(__file__).resolve().parents[2] / "shared" / "chips-events.schema.json"
CHIPS_SECRET = re.compile(r"chips_[hj]_[\w-]{32,}")
BRIDGES = pytest.StashKey[list[Bridge]]()
PASSED = pytest.StashKey[bool]()


def pytest_configure(config):
    config.addinivalue_line("markers", "allow_faults(*phrases): faults that this test provokes")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if call.when == "call":
        item.stash[PASSED] = report.passed
    if report.failed:
        for number, bridge in enumerate(item.stash.get(BRIDGES, []), 1):
            report.sections.append((f"output of bridge {number}", bridge.output[-8000:]))
            report.sections.append((f"log of bridge {number}", bridge.log[-8000:]))
    return report


def faults_of(chips, test):
    allowed = [phrase for mark in test.iter_markers("allow_faults") for phrase in mark.args]
    return [fault for fault in chips.faults if not any(phrase in fault for phrase in allowed)]


def fail_on(problems, test):
    if problems and test.stash.get(PASSED, False):
        pytest.fail("\n".join(problems[:20]), pytrace=False)


@pytest.fixture(scope="session")
def event_schema():
    return Draft202012Validator(json.loads(SCHEMA.read_bytes())) if SCHEMA.exists() else None


@pytest.fixture
async def chips(request, event_schema):
    async with Chips(Limits(wait=PATIENCE)) as chips:
        yield chips
    misfits = [
        f"{event.get('type')} does not fit the schema at {error.json_path}: {error.message:.300}"
        for event in (chips.sent if event_schema else [])
        for error in event_schema.iter_errors(event)
    ]
    fail_on(faults_of(chips, request.node) + misfits, request.node)


@pytest.fixture
async def make_bridge(request, chips, tmp_path_factory):
    test = request.node
    made = test.stash[BRIDGES] = []
    keys = set()

    def make(hermes, config=None, *, env=None, command=None):
        keys.update(hermes.keys.values())
        made.append(Bridge(tmp_path_factory.mktemp("bridge"), hermes.home, config, env, command))
        return made[-1]

    yield make
    # A test may end on a reply, a moment before the rest of that run arrives.
    if test.stash.get(PASSED, False) and any(each.connected for each in chips.harnesses):
        with contextlib.suppress(TimeoutError):
            await chips.until(lambda: not faults_of(chips, test), timeout=10)
    for bridge in made:
        bridge.close()

    said = {
        "A bridge's output": "".join(bridge.output for bridge in made),
        "A bridge's log": "".join(bridge.log for bridge in made),
    }
    problems = [f"{where} holds a traceback." for where in said if "Traceback (" in said[where]]
    for where, text in (said | {"An event": json.dumps(chips.sent)}).items():
        if CHIPS_SECRET.search(text) or any(key in text for key in keys):
            problems.append(f"{where} holds a key.")
    fail_on(problems, test)


@pytest.fixture
def start_bridge(chips, make_bridge):
    async def start(hermes, config=None, *, env=None, command=None, capabilities=CAPABILITIES):
        bridge = make_bridge(hermes, config, env=env, command=command)
        await bridge.start(chips.link(capabilities))
        await chips.connected()
        await chips.home.next_reply()
        return bridge

    return start


@pytest.fixture(params=["hermes", "plugged_hermes"])
def either(request):
    """Runs a test twice on the real Hermes: without the plugin, and with it."""
    return request.getfixturevalue(request.param)


@pytest.fixture
async def bridge(hermes, start_bridge):
    return await start_bridge(hermes)


@pytest.fixture
def room(chips, bridge):
    return chips.home
