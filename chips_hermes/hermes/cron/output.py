"""The file that each firing of a job leaves in a profile's home.

Only these hold what a bare script printed, and why a job failed that has left the list.
"""

import re
import shutil
from contextlib import suppress
from pathlib import Path

from chips_hermes.hermes.cron import Result

_LARGEST = 1 << 20
_STATUS = re.compile(r"^\*\*Status:\*\* (.*)", re.MULTILINE)


def _folder(home: Path, job: str) -> Path:
    if not job.isalnum():
        raise FileNotFoundError(job)
    return home / "cron" / "output" / job


def results(home: Path, job: str, after: float, until: float) -> list[Result]:
    """Oldest first."""
    found = []
    with suppress(OSError):
        for path in _folder(home, job).glob("*.md"):
            with suppress(OSError):  # Hermes keeps only the newest, and may just have pruned it.
                if after < (at := path.stat().st_mtime) <= until:
                    with path.open(encoding="utf-8", errors="replace") as file:
                        found.append(_read(path.stem, at, file.read(_LARGEST), bool(file.read(1))))
    return sorted(found, key=lambda each: each.at)


def _read(name: str, at: float, page: str, cut: bool) -> Result:
    title, _, rest = page.partition("\n\n**Job ID:**")
    header, _, body = rest.partition("\n\n")
    if title.endswith("(FAILED)"):
        error = body.rpartition("## Error\n")[2].strip().strip("`").strip()
        return Result(name, at, None, error.rpartition("\n")[2])
    if status := _STATUS.search(header):
        if status[1].startswith(("silent", "no_change")):
            return Result(name, at, "")
        return Result(name, at, None, f"{status[1]}: {body.strip()}")
    if "**Mode:** no_agent" in header:
        words = body.removeprefix("---\n\n")
    else:
        _, heading, words = body.rpartition("\n## Response\n\n")
        words = words if heading else ""
    return Result(name, at, words.rstrip() + ("\n\n(The rest is too long to post.)" * cut))


def erase(home: Path, job: str) -> None:
    with suppress(OSError):
        shutil.rmtree(_folder(home, job))
