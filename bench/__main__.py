"""Measures the real command against its targets. Exits with 1 if any is missed."""

import argparse
import asyncio
import os
import platform
import resource
import sys
import tempfile
from pathlib import Path

from bench import plot
from bench.figure import Figure
from bench.rows import ROWS
from chips_hermes.errors import BridgeError

PLOT = Path(__file__).resolve().parent.parent / "docs" / "reference" / "performance.svg"
_OPEN_FILES = 4096  # As the login service has. Each run that streams takes one.


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="./run bench",
        description=__doc__,
        epilog="rows:\n" + "\n".join(f"  {name:9}{row.__doc__}" for name, row in ROWS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="default: all, and --draw")
    parser.add_argument("--draw", action="store_true", help=f"draw docs/reference/{PLOT.name}")
    options = parser.parse_args()
    chosen = options.rows
    if unknown := [name for name in chosen if name not in ROWS]:
        parser.error(f"there is no row {unknown[0]!r}. Choose from: {', '.join(ROWS)}")
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(_OPEN_FILES, hard)), hard))
    print(
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"Python {platform.python_version()}, load {os.getloadavg()[0]:.1f}\n"
    )
    _line("Row", "Measure", "Measured", "At most", "Holds")
    _line("---", "---", "---:", "---:", "---")
    figures: list[Figure] = []
    for name in chosen or ROWS:
        try:
            figures += _measure(name)
        except (BridgeError, RuntimeError, TimeoutError) as error:
            print(f"The row {name} could not be measured. {error}", file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            return 130
    if options.draw or not chosen:
        PLOT.write_text(plot.draw(figures), encoding="utf-8")
    return int(not all(figure.holds for figure in figures))


def _measure(name: str) -> list[Figure]:
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        figures = asyncio.run(ROWS[name](Path(folder).resolve()))
    for number, figure in enumerate(figures):
        verdict = "" if figure.limit is None else "yes" if figure.holds else "MISSED"
        _line("" if number else name, figure.what, figure.shown, figure.target, verdict)
    return figures


def _line(row: str, measure: str, measured: str, target: str, verdict: str) -> None:
    print(f"| {row:7} | {measure:58} | {measured:>8} | {target:>8} | {verdict:6} |", flush=True)


if __name__ == "__main__":
    sys.exit(main())
