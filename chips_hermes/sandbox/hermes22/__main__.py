"""The stand-in Hermes as a process of its own, for benchmarks.

It prints one line of JSON, {url, key, home}, and serves until it is ended or its standard input
closes. Runs are instant and uncapped; "[[stream N RATE]]" in a run's input gives N deltas.
GET /stand-in/received hands over the requests since the last call, each with its monotonic time.
"""

import argparse
import asyncio
import gc
import json
import sys
from pathlib import Path

from chips_hermes.sandbox.hermes22 import Hermes22, Settings
from chips_hermes.sandbox.model import ScriptedModel


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write its .hermes")
    parser.add_argument("--max-runs", type=int, help="answer 429 past so many at once")
    parser.add_argument("--remember", action="store_true", help="keep each session's messages")
    parser.add_argument("--needs-history", action="store_true", help="be sent it, as 0.19 is")
    parser.add_argument("--execute", action="store_true", help="really run commands")
    parser.add_argument("--next-api", action="store_true", help="serve the runs API after 0.22")
    given = parser.parse_args()
    settings = Settings(
        execute=given.execute,
        max_runs=given.max_runs,
        remember=given.remember or given.needs_history,
        needs_history=given.needs_history,
        next_api=given.next_api,
    )
    gc.disable()  # It keeps every run. Pauses to collect them would be charged to its client.
    hermes = Hermes22(given.folder.resolve(), ScriptedModel(record=False), settings=settings)
    asyncio.run(hermes.start())
    print(json.dumps({"url": hermes.url, "key": hermes.key, "home": str(hermes.home)}), flush=True)
    try:
        sys.stdin.read()
    finally:
        asyncio.run(hermes.close())


if __name__ == "__main__":
    main()
