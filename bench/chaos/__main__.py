"""Runs the real command under random faults, and counts the turns that break its promise."""

import argparse
import asyncio
import random
import shutil
import sys
import tempfile
from pathlib import Path

from bench.chaos.hermeses import HERMESES, OLDER_NAMES, Real, named
from bench.chaos.plan import plan
from bench.chaos.storm import WORKS, play
from chips_hermes.errors import BridgeError


def count(text: str) -> int:
    if (number := int(text)) < 0:
        raise ValueError(text)
    return number


def works(text: str) -> list[str]:
    names = list(WORKS) if text == "all" else text.split(",")
    if unknown := [name for name in names if name not in WORKS]:
        raise argparse.ArgumentTypeError(
            f"there is no {unknown[0]!r}: use all, or any of {','.join(WORKS)}"
        )
    return names


def main() -> int:
    parser = argparse.ArgumentParser(prog="./run chaos", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=random.randrange(10**6), help="default: a random one")
    add("--turns", type=count, default=1000, help="messages to send; default: 1000")
    add("--kills", type=count, help="SIGKILLs of the bridge; default: 1 in 5 turns")
    add("--cuts", type=count, help="faults on either connection; default: 1 in 10 turns")
    add("--restarts", type=count, help="of Hermes; default: 1 in 250 turns")
    add("--freezes", type=count, help="SIGSTOPs of a real Hermes; default: 1 in 150 turns")
    add(
        "--work",
        type=works,
        default="chat",
        help=f"what the messages ask for: all, or any of {','.join(WORKS)}; default: chat",
    )
    add(
        "--hermes",
        choices=[*HERMESES, *OLDER_NAMES],
        default="real",
        help="default: real, which is the one that HERMES_BIN names, or else the official release; "
        + "; ".join(f"{old} means {new}" for old, new in OLDER_NAMES.items()),
    )
    given = parser.parse_args()
    if not given.turns:
        parser.error("--turns must be 1 or more")
    if set(given.work) != {"chat"} and not named(given.hermes).plugin:
        parser.error("all work but chat needs the plugin: add --hermes real+plugin")
    if not isinstance(named(given.hermes), Real):
        if given.freezes:
            parser.error("the stand-in cannot be frozen: leave out --freezes, or use --hermes real")
        given.freezes = 0
    faults = ((given.kills, 5), (given.cuts, 10), (given.restarts, 250), (given.freezes, 150))
    counts = (given.turns // every if asked is None else asked for asked, every in faults)
    steps = plan(given.seed, given.turns, *counts, works=given.work)
    folder = Path(tempfile.mkdtemp(prefix="chips-hermes-chaos-")).resolve()
    print(f"Seed {given.seed}. Logs are in {folder}, which is kept unless all goes well.")
    try:
        verdict = asyncio.run(play(steps, folder, against=given.hermes, tell=print))
    except BridgeError as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    print(verdict)
    if verdict.breaches:
        return 1
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
