"""The verbs and options of `hermes`."""

import argparse
from collections.abc import Callable

_SOURCE = (
    "a git URL or a checkout of Hermes (default: its official source); for a URL with a password, "
    "CHIPS_HERMES_SOURCE is safer, since other users can see this in ps"
)


def add_verbs(
    parser: argparse.ArgumentParser, add_config: Callable[[argparse.ArgumentParser, str], None]
) -> None:
    def verb(
        verbs: "argparse._SubParsersAction[argparse.ArgumentParser]",
        name: str,
        target: str,
        does: str,
    ) -> argparse.ArgumentParser:
        one = verbs.add_parser(name, help=does, description=f"{does[0].upper()}{does[1:]}.")
        one.set_defaults(target=target)
        add_config(one, argparse.SUPPRESS)
        return one

    verbs = parser.add_subparsers(title="verbs", metavar="VERB", required=True)
    install = verb(verbs, "install", "hermes_install.run", "install Hermes by its own installer")
    install.add_argument("source", nargs="?", metavar="SOURCE", help=_SOURCE)
    install.add_argument("--yes", action="store_true", help="do not ask")

    update = verb(verbs, "update", "hermes_update.run", "update Hermes, and restart its gateway")
    update.add_argument("--check", action="store_true", help="only say whether there is an update")
    update.add_argument("--yes", action="store_true", help="do not ask, even if it ends turns")

    dashboard = verb(verbs, "dashboard", "", "start or stop Hermes's own dashboard")
    verbs = dashboard.add_subparsers(title="verbs", metavar="VERB", required=True)
    start = verb(verbs, "start", "hermes_dashboard.start", "start it, for this machine only")
    start.add_argument("--port", type=int, metavar="N", help="is remembered (at first: 9119)")
    verb(verbs, "stop", "hermes_dashboard.stop", "stop the one that was started here")
