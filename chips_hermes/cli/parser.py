"""Every command and option. It is argparse, which costs the running bridge next to nothing."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from chips_hermes import __version__
from chips_hermes.cli import hermes_parser, workflow_parser

_LINK = "a join link from Chips; CHIPS_JOIN_LINK is safer, since other users can see this in ps"
_LAST_PORT = 65535
_CONFIG = "the config file (default: ~/.chips-hermes/config.json)"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        # argparse repeats what it did not expect, and that may be a link.
        super().error(re.sub(r"/j/[\w-]+", "/j/...", message))


def parse(words: Sequence[str] | None) -> tuple[str, dict[str, Any]]:
    """The command's function, as "module.name" within `cli`, and its keyword arguments."""
    parser = _parser()
    options = vars(parser.parse_args(words))
    if "target" not in options:
        parser.print_help()
        parser.exit(2)
    if options.get("stop") and options["link"]:
        parser.error("keep --stop takes no link")
    if options.get("yes") and options.get("purge") is False:
        parser.error("leave takes --yes only with --purge")
    if options.get("panel") and options["mine"]:
        parser.error("try --panel takes no --mine. For your own Hermes, run: chips-hermes panel")
    if options.get("panel") is False and (options["port"] is not None or options["no_open"]):
        parser.error("try takes --port and --no-open only with --panel")
    return options.pop("target"), options


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="chips-hermes",
        description="Puts your Hermes agents in Chips rooms.",
        epilog="To see it work, run: chips-hermes try. To connect for good: chips-hermes keep LINK",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    _add_config(parser, None)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")

    def command(name: str, target: str, does: str, **flags: str) -> argparse.ArgumentParser:
        one = commands.add_parser(name, help=does, description=f"{does[0].upper()}{does[1:]}.")
        one.set_defaults(target=target)
        for flag, meaning in flags.items():
            one.add_argument(f"--{flag}", action="store_true", help=meaning)
        _add_config(one, argparse.SUPPRESS)  # So that one given before the command stands.
        return one

    trial = command(
        "try",
        "trial.try_",
        "open a room in this terminal, with no Chips",
        mine="use your own Hermes and model",
        panel="serve the panel on a scratch bridge, with something to see, until it is ended",
    )
    _add_address(trial)
    command(
        "start",
        "start.run",
        "check Hermes, join Chips if need be, and run in this terminal",
        service="run as the login service does: wait for trouble to be mended",
    ).add_argument("link", nargs="?", metavar="LINK", help=_LINK)
    command(
        "keep",
        "keep.run",
        "check and join, then run as a login service",
        stop="remove the service",
    ).add_argument("link", nargs="?", metavar="LINK", help=_LINK)
    command(
        "bridge",
        "bridge.run",
        "start, stop or restart the bridge, by its login service or else in the background",
    ).add_argument("verb", choices=("start", "stop", "restart"))
    setup = command(
        "setup",
        "setup.run",
        "show what Hermes's own files need, ask, and change them",
        yes="do not ask",
        undo="reverse what setup changed",
    )
    _add_plan(setup)
    command(
        "doctor",
        "doctor.run",
        "check everything, and change nothing",
        json="print JSON",
        hermes="run Hermes's own doctor instead",
    )
    command("status", "status.run", "show the running bridge", json="print JSON")
    command("logs", "logs.run", "show the end of the log").add_argument(
        "-f", "--follow", action="store_true", help="go on showing new lines"
    )
    _add_address(command("panel", "panel.run", "see and run it all from a browser"))
    _add_ps(command("ps", "ps.run", "list the processes that agents started", json="print JSON"))
    gateway = command(
        "gateway",
        "gateway.run",
        "start, stop or restart this machine's Hermes gateway",
        yes="do not ask before ending turns that are going",
    )
    gateway.add_argument("verb", choices=("start", "stop", "restart"))
    gateway.add_argument("--url", metavar="URL", help="only the gateway at this address")
    hermes = command("hermes", "", "install or update Hermes, or start its dashboard")
    hermes_parser.add_verbs(hermes, _add_config)
    _add_agents(commands.add_parser("agents", help="list, add or remove agents"))
    workflow = command("workflow", "workflow.run", "save, run and schedule workflows")
    workflow_parser.add_verbs(workflow, _add_config)
    command(
        "leave",
        "leave.run",
        "stop the service and forget the Chips key",
        purge="list all that the bridge put on this machine, for any config, ask, and remove it",
        yes="with --purge, do not ask",
    )
    return parser


def _add_address(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--port", type=port, metavar="N", help="the panel's port (default: 9120, or a free one)"
    )
    parser.add_argument("--no-open", action="store_true", help="do not open a browser")


def _add_plan(setup: argparse.ArgumentParser) -> None:
    setup.add_argument(
        "--json",
        action="store_true",
        default=argparse.SUPPRESS,
        help="print the plan as JSON, and change nothing",
    )
    setup.add_argument(
        "--plan",
        dest="plan_id",
        metavar="ID",
        default=argparse.SUPPRESS,
        help="do not ask, but change nothing unless the plan is still the one that --json gave",
    )


def _add_agents(agents: argparse.ArgumentParser) -> None:
    _add_config(agents, argparse.SUPPRESS)
    verbs = agents.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def verb(name: str, target: str, does: str) -> argparse.ArgumentParser:
        one = verbs.add_parser(name, help=does, description=f"{does[0].upper()}{does[1:]}.")
        one.set_defaults(target=f"agents.{target}")
        _add_config(one, argparse.SUPPRESS)
        return one

    listing = verb("list", "list_", "list every agent, those made in Chips too")
    listing.add_argument("--json", action="store_true", help="print JSON")
    add = verb("add", "add", "add an agent to the config, and to the running bridge")
    add.add_argument("name", metavar="NAME", help="its name in Chips")
    add.add_argument("--profile", metavar="P", help="its Hermes profile (default: default)")
    add.add_argument("--folder", type=_path, metavar="F", help="the folder that it works in")
    remove = verb("remove", "remove", "take an agent out of the config, and of the running bridge")
    remove.add_argument("name", metavar="NAME", help="its name in the config, or in Chips")


def _add_ps(ps: argparse.ArgumentParser) -> None:
    verbs = ps.add_subparsers(dest="verb", title="commands")
    for verb, does in {
        "logs": "show the end of a process's log",
        "stop": "stop a process, and all that it started",
        "restart": "run a process's command anew, under the same id",
        "clear": "forget a process that has ended, and its log",
    }.items():
        one = verbs.add_parser(verb, help=does, description=f"{does.capitalize()}.")
        one.add_argument("id_", metavar="ID", help="as ps lists it: ID, or AGENT/ID")
        one.add_argument(
            "--json", action="store_true", default=argparse.SUPPRESS, help="print JSON"
        )
        if verb == "logs":
            one.add_argument("-f", "--follow", action="store_true", help="go on showing new lines")
        _add_config(one, argparse.SUPPRESS)


def _add_config(parser: argparse.ArgumentParser, default: str | None) -> None:
    parser.add_argument(
        "--config", dest="config_path", type=_path, metavar="PATH", default=default, help=_CONFIG
    )


def _path(text: str) -> Path:
    try:
        path = Path(text).expanduser()
        path.resolve()
    except (RuntimeError, OSError):
        raise argparse.ArgumentTypeError("not a usable path") from None
    return path


def port(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) <= 5 and int(text) <= _LAST_PORT):
        raise argparse.ArgumentTypeError(f"give a number from 0 to {_LAST_PORT}")
    return int(text)
