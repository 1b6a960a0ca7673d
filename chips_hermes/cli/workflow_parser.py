"""The verbs and options of `workflow`."""

import argparse
from collections.abc import Callable

_HELP = {
    "workflow": ("NAME", "the workflow's name"),
    "file": ("FILE", "a design, as JSON"),
    "run": ("RUN", "the run's id"),
    "gate": ("GATE", "the id of the step that waits"),
    "answer": ("ANSWER", "one of that step's answers"),
    "--template": ("T", "one of those that `list` names (default: draft-and-approve)"),
    "--input": ("TEXT", "the trigger's output"),
    "--room": ("ID", "the room to run in (default: Main's)"),
    "--from": ("NODE", "run again from this step, on the design as it is now"),
    "--words": ("TEXT", "what to tell the steps that follow, or the one that is redone"),
}
_VERBS = {
    "list": ("list the workflows and the templates", ()),
    "new": ("make a workflow from a template", ("workflow", "--template")),
    "show": ("show a workflow's design and schedule", ("workflow",)),
    "validate": ("check a design, with no bridge", ("file",)),
    "save": ("check a design, and save it under its name", ("file",)),
    "import": ("bring in the designs of Hermes's visual-workflow plugin", ()),
    "delete": ("delete a workflow, and turn its schedule off", ("workflow",)),
    "run": ("start a workflow", ("workflow", "--input", "--room")),
    "runs": ("list the newest runs", ()),
    "status": ("show a run", ("run",)),
    "approve": ("answer a gate", ("run", "gate", "answer", "--words")),
    "retry": ("go on from a run's failed step", ("run", "--from")),
    "cancel": ("end a run", ("run",)),
    "schedule": ("turn a workflow's schedule on or off", ("workflow", "--input", "--room")),
}


def add_verbs(
    parser: argparse.ArgumentParser, add_config: Callable[[argparse.ArgumentParser, str], None]
) -> None:
    verbs = parser.add_subparsers(title="verbs", dest="verb", metavar="VERB", required=True)
    for name, (does, arguments) in _VERBS.items():
        verb = verbs.add_parser(name, help=does, description=f"{does[0].upper()}{does[1:]}.")
        for argument in arguments:
            verb.add_argument(argument, metavar=_HELP[argument][0], help=_HELP[argument][1])
        if name == "schedule":
            verb.add_argument("state", choices=("on", "off"))
        if name == "runs":
            verb.add_argument("workflow", nargs="?", metavar="NAME", help="only this workflow's")
            verb.add_argument("--limit", type=_count, metavar="N", help="how many (default: 50)")
        if name in ("run", "retry", "status", "approve"):
            waits = "show progress until the run ends, and exit 0 only if it is done"
            verb.add_argument("--wait", action="store_true", help=waits)
        verb.add_argument("--json", action="store_true", help="print JSON")
        add_config(verb, argparse.SUPPRESS)


def _count(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text[:9]) <= 10_000):
        raise argparse.ArgumentTypeError("not a number from 1 to 10000")
    return int(text)
