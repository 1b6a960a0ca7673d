"""`keep`: checks, joins, and hands over to the login service; or removes that service."""

import asyncio
import os
import shlex
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from chips_hermes import config as config_file
from chips_hermes.base import lock
from chips_hermes.base.display import shown
from chips_hermes.base.paths import APP, Paths
from chips_hermes.bridge.runtime.config import RuntimeConfig
from chips_hermes.cli import setup, turns
from chips_hermes.cli.checks.service import out_of_reach
from chips_hermes.cli.leave import remove_service
from chips_hermes.config import Config
from chips_hermes.errors import AlreadyRunning, BridgeError, HermesError
from chips_hermes.hermes.command import inheriting
from chips_hermes.hermes.home import find_home, read_env
from chips_hermes.service import background, copy, installed, running, upgrade, variables
from chips_hermes.service.supervisor import LABEL, Supervisor, Whose
from chips_hermes.service.systemd import HOW_TO_LINGER
from chips_hermes.startup import entry, logfile, progress, steps
from chips_hermes.startup.preflight import KeyRefused
from chips_hermes.startup.prepare import prepare


def run(config_path: Path | None, link: str | None = None, *, stop: bool = False) -> None:
    if not stop:
        logfile.to_terminal()
        _keep(Paths.of(config_path), link)
    elif remove_service():
        print("The login service is stopped and removed. The Chips key and all rooms are kept.")
    else:
        print("No login service is installed, so there is nothing to stop.")


def _keep(paths: Paths, link: str | None) -> None:
    system = installed.supervisor()
    recalled = variables.recall(installed.kept_variables(paths.config))
    shell = dict(os.environ)  # Reading the config adds to the real one.
    with ExitStack() as stack:
        # All that can be known to fail comes before the link is spent.
        with entry.before_spending(link):
            installed.refuse_users_own(system)
            system.require()
            stack.enter_context(installed.exclusively())
            _refuse_beside_another_bridge(system, paths)
            config = config_file.load(paths.config)
            environment = variables.public(shell, find_home(config.hermes_home))
            system.render([str(installed.folder()), str(paths.config)], environment)
            key_names = [agent.key_env for agent in config.agents if agent.key_env]
            # A gateway that is started from here must be like the one after the next reboot.
            stack.enter_context(inheriting(partial(variables.as_service, environment, key_names)))
            for finding in out_of_reach(system, paths, config):
                print(finding.says, finding.fix, flush=True)
            setup.offer(paths.config)
            _say_what_becomes_of_turns(paths, config, link)
            with progress.waiting("Making the service's copy of the bridge"):
                made = copy.make(installed.folder())
            stack.callback(upgrade.discard, system, made)
        prepared = _prepare(paths, link, recalled)

        replaced = _replaced(system, paths)
        steps.report("keeping", label=LABEL)
        print("Starting the login service, and waiting for it to connect.", flush=True)
        secrets = variables.private(
            {name: value for name, value in shell.items() if name in os.environ},
            key_names,
            prepared.credentials.token,
            read_env(prepared.hermes_home),
        )
        with _in_place_of_background(paths), progress.waiting("Waiting for the service to connect"):
            status = upgrade.install(system, upgrade.Definition(made, paths, environment, secrets))
    print(f"{config.name} is connected to Chips at {status.chips_url or prepared.credentials.url}.")
    print(f"{system.name} keeps it running, from {shown(system.file)}.{replaced}")
    _name_keys_left_behind(config, prepared.hermes_home, key_names)
    _say_what_next(system, paths)


def _refuse_beside_another_bridge(system: Supervisor, paths: Paths) -> None:
    holder = lock.holder(paths)
    if holder and holder != system.pid() and not background.is_one(holder):
        raise AlreadyRunning(
            f"A bridge is already running with this config, as process {holder}, and it is not "
            "the login service.",
            "Stop it (Ctrl-C in its terminal), then run keep again.",
        )


@contextmanager
def _in_place_of_background(paths: Paths) -> Iterator[None]:
    """End a bridge that runs in the background, and start it again if no service comes of it."""
    holder = lock.holder(paths)
    if not (holder and background.is_one(holder)):
        yield
        return
    running.end(paths, holder)
    try:
        yield
    except BridgeError:
        if installed.kept_config() != paths.config:
            background.start(paths)
            print("The bridge is started in the background again.", flush=True)
        raise


def _say_what_becomes_of_turns(paths: Paths, config: Config, link: str | None) -> None:
    kept = installed.kept_config()
    if kept and kept != paths.config:
        heading = f"The service stops running {shown(kept)}, so these turns go unanswered:"
        turns.say_if_going(heading, Paths.of(kept))
    if entry.choose(paths, config, link).joins:
        turns.say_if_going(turns.ON_JOINING, paths)
    elif lock.holder(paths):
        turns.say_if_going(turns.ON_RESTARTING, paths)


def _prepare(paths: Paths, link: str | None, recalled: Mapping[str, str]) -> RuntimeConfig:
    try:
        return asyncio.run(prepare(paths.config, link))
    except KeyRefused:
        # The key that an earlier `keep` was given may since have been changed in Hermes's .env.
        if stale := recalled.keys() - {*variables.CHIPS, *variables.HERMES_PLACES}:
            for name in stale:
                del os.environ[name]
            with suppress(HermesError):
                return asyncio.run(prepare(paths.config, link))
        raise


def _replaced(system: Supervisor, paths: Paths) -> str:
    if system.whose() is Whose.NODE:
        return " That replaces the Node bridge's service."
    earlier = installed.kept_config()
    if earlier and earlier != paths.config:
        return f" There is one service, so it no longer runs {shown(earlier)}."
    return ""


def _name_keys_left_behind(config: Config, home: Path, key_names: list[str]) -> None:
    names = variables.model_keys_left_behind([*key_names, *read_env(home)])
    if names and config.manage_gateway and home.is_dir():
        print(
            f"A gateway that the service starts does not get {', '.join(names)} from this shell. "
            f"Put any that Hermes needs in {shown(home / '.env')}."
        )


def _say_what_next(system: Supervisor, paths: Paths) -> None:
    if system.lingering() is False:
        print(f"It stops when you log out. To have it run from boot on, run: {HOW_TO_LINGER}")
    command = APP if shutil.which(APP) else shlex.quote(str(installed.folder() / APP))
    default = config_file.is_default(paths.config)
    option = "" if default else f" --config {shlex.quote(str(paths.config))}"
    if lacking := setup.lacking(paths.config):
        print(f"To give Hermes what it still lacks ({', '.join(lacking)}): {command} setup{option}")
    print(f"To see how it is: {command} status{option}")
    print(f"To stop it: {os.environ.get('CHIPS_STOP_COMMAND') or f'{command} keep --stop'}")
