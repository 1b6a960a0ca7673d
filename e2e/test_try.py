"""`try`, run as a person runs it: in a terminal, and with none."""

import os
import re
import shutil
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from chips_hermes.base.paths import Paths
from chips_hermes.sandbox.bridge import installed_command
from chips_hermes.sandbox.home import clean_environment
from chips_hermes.sandbox.waiting import until
from e2e.terminal import start_at_terminal

CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
PATIENCE = 120

pytestmark = pytest.mark.slow


class Terminal:
    def __init__(self, args, env):
        command = [*installed_command(), "try", *args]
        env = env | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
        self.process, self.pty = start_at_terminal(command, env, (50, 200))
        self.raw, self._seen = b"", 0

    def read(self):
        with suppress(OSError):
            while self.pty and (more := os.read(self.pty, 65536)):
                self.raw += more

    @property
    def text(self):
        self.read()
        return CONTROL.sub("", self.raw.decode(errors="replace"))

    async def shows(self, pattern):
        """The next match, after the last one."""

        def match():
            running = self.process.poll() is None
            found = re.compile(pattern).search(self.text, self._seen)
            assert found or running, f"It ended without showing {pattern!r}."
            return found

        found = await until(match, repr(pattern), PATIENCE)
        self._seen = found.end()
        return found

    async def answers(self, line, pattern):
        os.write(self.pty, line.encode() + b"\r")
        return await self.shows(pattern)

    async def ended(self):
        def has_ended():
            self.read()  # Or it would block on a full terminal.
            return self.process.poll() is not None

        await until(has_ended, "try to end")
        return self.process.returncode

    def hang_up(self):
        if self.pty:
            os.close(self.pty)
            self.pty = None


@pytest.fixture
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("t")


@pytest.fixture
def env(home, scratch, hermes_bin):
    return clean_environment(home) | {"HERMES_BIN": str(hermes_bin), "TMPDIR": str(scratch)}


@pytest.fixture
def terminal(env):
    opened = []

    def open_(*args, **more):
        opened.append(Terminal(args, env | more))
        return opened[-1]

    yield open_
    for each in opened:
        print(each.text)
        each.process.kill()
        each.process.wait()
        each.hang_up()
        assert "Traceback" not in each.text


def run_try(env, *args):
    command = [*installed_command(), "try", *args]
    return subprocess.run(
        command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=240
    )


def family(terminal):
    return psutil.Process(terminal.process.pid).children(recursive=True)


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(port))) == 0


async def serving(terminal):
    await terminal.shows("to Hermes >")
    port = (await terminal.answers("Serve this folder", r"It is at http://[\d.]+:(\d+),"))[1]
    await terminal.shows("tokens in")
    assert accepts(port)
    return port


async def napping(terminal):
    await terminal.shows("to Hermes >")
    await terminal.answers("Take a long nap", "started: .*sleep 120")

    def sleeper():
        with suppress(psutil.Error):
            return next((each for each in family(terminal) if each.name() == "sleep"), None)

    return await until(sleeper, "the nap to begin")


def test_with_no_terminal_it_plays_the_tour_and_touches_nothing_of_the_users(env, home, scratch):
    key = Paths.of().key
    key.parent.mkdir(parents=True)
    key.write_text("A real key file.")
    before = sorted(home.rglob("*"))

    done = run_try(env | {"CHIPS_JOIN_LINK": "not a link", "API_SERVER_KEY": "not its key"})

    assert (done.returncode, done.stderr) == (0, "")
    in_order = [
        "The model is scripted",
        r"plan +\[ \] See what is here",
        "started: [^\n]*ls -a",
        r"Wrote 5 lines.*\[x\] Write the list",
        r"packing\.md, \d+ bytes",
        "card .*rm -rf drafts.*Approved.*The drafts are gone",
        r"What would you like\?.*Tea it is",
        "sleep 120.*The turn was stopped",
        r"careful \(in force\).*card .*date \+%A.*Approved.*smart \(in force\)",
        r"Commit \w{7}: Start a recipe book\s+soup\.md  \+3 -0" if shutil.which("git") else "",
        r"It is at http.*!ps.*web.*running",
        r"!workflow run.*card +Is this ready\?.*Approved.*Hermes +Welcome to the team",
        "Scout 2, a copy of Scout",
        "- My lucky bird is a heron",
        r"lane +Scout: Multiply.*\|step +done: Run · expr.*Scout says: 42",
    ]
    assert re.search(".*".join(in_order), done.stdout, re.DOTALL), done.stdout
    assert "\x1b" not in done.stdout
    assert (sorted(home.rglob("*")), key.read_text()) == (before, "A real key file.")
    assert list(scratch.iterdir()) == []
    assert not accepts(re.search(r"It is at http://[\d.]+:(\d+)", done.stdout)[1])


def test_with_no_git_the_tour_says_so_and_plays_the_rest(env, tmp_path):
    for folder in reversed(env["PATH"].split(os.pathsep)):
        for program in Path(folder).glob("*"):
            if not program.name.startswith("git"):
                (tmp_path / program.name).unlink(missing_ok=True)
                (tmp_path / program.name).symlink_to(program)

    done = run_try(env | {"PATH": str(tmp_path)})

    assert (done.returncode, done.stderr) == (0, "")
    assert re.search("This scene is left out.*git", done.stdout)


async def test_a_person_gets_a_file_refuses_a_card_stops_a_turn_and_forks(terminal):
    person = terminal()
    await person.shows("The model is scripted")
    await person.shows("to Hermes >")

    saved = await person.answers("1", r"saved +(/\S+packing\.md)")
    assert "- Tent" in Path(saved[1]).read_text()
    await person.shows("tokens in")

    await person.answers("2", "Allow it")
    await person.answers("perhaps", "The card is waiting")
    await person.answers("n", "the drafts stay")
    [drafts] = Path(saved[1]).parents[2].rglob("drafts")
    assert (drafts / "old").exists()

    sleeper = await napping(person)
    await person.answers("/stop", "The turn was stopped")
    await until(lambda: not alive(sleeper), "the command to be ended")

    await person.answers("Où est la gare ?", "This reached me: “Où est la gare")
    await person.shows("tokens in")
    escapes = r"[[say \x1b\x5d0;title\x07 [red]ok[/red] ]]"
    await person.answers(escapes, r"\\x1b]0;title\\x07 \[red]ok\[/red]")  # Not the line's echo.
    await person.shows("tokens in")
    assert b"\x1b]" not in person.raw

    await person.answers("!workflow new welcome", "Hermes .*welcome")
    await person.answers("!workflow run welcome", "waits for an answer")
    await person.answers("n Make it warmer", "glad that you are here")
    await person.answers("y", "Hermes +Welcome aboard")
    await person.shows("is done")

    await person.answers("/fork", "never forks the Main agent")
    await person.answers("/agent Ada", "to Ada >")
    await person.answers("I like plums", "tokens in")
    await person.answers("/fork", "to Ada 2 >")
    await person.answers("What have I told you?", "- I like plums")
    await person.answers("/room 1", "to Hermes >")
    await person.answers("/quit", "")
    assert await person.ended() == 0


@pytest.mark.parametrize(
    ("end", "code"),
    [
        pytest.param(lambda person: os.write(person.pty, b"\x03"), {0}, id="Ctrl-C"),
        pytest.param(lambda person: person.process.terminate(), {128 + signal.SIGTERM}, id="TERM"),
        # The end of its input and the signal come together, and either may be noticed first.
        pytest.param(Terminal.hang_up, {0, 128 + signal.SIGHUP}, id="closed terminal"),
    ],
)
async def test_ending_it_during_a_turn_leaves_no_process_and_no_file(terminal, scratch, end, code):
    person = terminal()
    port = await serving(person)
    await person.answers("!ps", "web.*running")
    await napping(person)
    started = family(person)

    end(person)

    assert await person.ended() in code
    await until(lambda: not any(map(alive, started)), "its processes to end", 10)
    assert list(scratch.iterdir()) == []
    assert not accepts(port)


async def test_an_agents_server_ends_even_if_try_is_killed(terminal):
    person = terminal()
    port = await serving(person)
    person.process.kill()
    await until(lambda: not accepts(port), "the server to end", 20)


async def test_mine_uses_the_users_hermes_and_stops_its_turn_on_leaving(terminal, hermes, home):
    person = terminal("--mine", HERMES_HOME=str(hermes.home))
    await person.shows(f"your own Hermes at {hermes.url}")
    await person.shows("to Hermes >")
    folder = home / "chips-hermes/try/agents/*"
    saved = await person.answers(
        f"[[run cd {folder} && echo kept > a.txt]][[say MEDIA:a.txt]]", r"saved +(/\S+)"
    )
    await person.answers("[[run sleep 121]]", "started: .*sleep 121")

    def sleeper():
        with suppress(psutil.Error):
            running = psutil.Process(hermes.pid).children(recursive=True)
            return next((each for each in running if each.cmdline() == ["sleep", "121"]), None)

    command = await until(sleeper, "the command to begin")
    await person.answers("/quit", "")

    assert await person.ended() == 0
    await until(lambda: not alive(command), "the command to be ended", 20)
    assert hermes.pid
    assert Path(saved[1]).read_text() == "kept\n"
    assert hermes.key not in person.text
    assert [each.name for each in home.iterdir()] == ["chips-hermes"]


def test_mine_with_no_terminal_says_that_it_needs_one(env):
    done = run_try(env, "--mine")
    assert done.returncode == 1
    assert "needs a terminal" in done.stderr


async def test_mine_says_what_to_do_when_the_gateway_is_down(terminal, make_hermes):
    hermes = await make_hermes(start=False)
    person = terminal("--mine", HERMES_HOME=str(hermes.home))
    await person.shows(f"{hermes.port} is not answering.*gateway start")
    assert await person.ended() == 1


async def test_mine_talks_to_the_first_agent_in_the_config(terminal, any_hermes, model, tmp_path):
    config = tmp_path / "config.json"
    config.write_text('{"agents": [{"profile": "research"}, {}]}')
    person = terminal("--mine", "--config", str(config), HERMES_HOME=str(any_hermes.home))
    await person.shows("to Hermes >")
    await person.answers("Who are you?", "tokens in")
    assert "You are the research profile." in (await model.heard("Who are you?")).system
    await person.answers("/quit", "")
    assert await person.ended() == 0
