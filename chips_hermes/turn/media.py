"""Finds the files that a reply names with `MEDIA:`, however a model has dressed the line."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from urllib.parse import unquote

from chips_hermes.turn.fences import after_line

MOST = 200
_LONGEST_LINE = 5000
_DIRECTIVE = re.compile(r"[ \t]*\[\[(?:as_document|audio_as_voice)\]\]")
_LINE = re.compile(r"[\s>]*(?:[-*+•]\s+|\d+[.)]\s+)?([*_`\"'“‘]*)MEDIA([*_`]*):(.*)")
_WITHIN = re.compile(
    r"([*`]*)\bMEDIA:[ \t]*(\"[^\"]+\"|'[^']+'|`[^`]+`|[^\s*`]*[^\s*`.,;:!?)])\1"
    rf"(?:{_DIRECTIVE.pattern})*"
)
_CAPTIONED = re.compile(r"\S+\.\w{1,5}[*`\"']*\s+[-—–]\s")
_PAIRS = {'"': '"', "'": "'", "`": "`", "“": "”", "‘": "’", "<": ">", "*": "*", "_": "_"}
_A_PATH = re.compile(r"(/|~|\.\.?/).*|.*\.[A-Za-z0-9]*[A-Za-z][A-Za-z0-9]*")


@dataclass(frozen=True)
class Mention:
    start: int
    end: int
    paths: tuple[str, ...]  # Ways to read it, the most literal first.
    sure: bool  # Otherwise it is prose, unless there is such a file.


def find(reply: str) -> tuple[Mention, ...]:
    found: list[Mention] = []
    start, fence = 0, None
    for line in reply.splitlines(keepends=True) if "MEDIA" in reply else ():
        if fence is None and "MEDIA" in line and len(line) < _LONGEST_LINE:
            found += _in_line(line, start)
        start, fence = start + len(line), after_line(fence, line)
    return tuple(found[:MOST])


def without(reply: str, mentions: Iterable[Mention]) -> str:
    kept, position = "", 0
    for mention in mentions:
        kept += reply[position : mention.start]
        position = mention.end
        if kept.endswith("\n\n") and reply[position : position + 1] == "\n":
            position += 1
    if not position:
        return reply
    return re.sub(rf"(?m)^{_DIRECTIVE.pattern}\s*$\n?", "", kept + reply[position:]).strip()


def _in_line(line: str, start: int) -> Iterator[Mention]:
    whole = _LINE.fullmatch(_DIRECTIVE.sub("", line).rstrip())
    if whole and line.count("MEDIA:") <= 1 and not _CAPTIONED.match(whole[3].strip()):
        opened, written = whole[1].removesuffix(whole[2][::-1]), whole[3]
        closing = "".join(_PAIRS[mark] for mark in reversed(opened))
        if closing and written.startswith(closing):  # As in **MEDIA:** report.pdf
            written, closing = written.removeprefix(closing), ""
        if paths := _readings(written, closing):
            sure = any(_A_PATH.fullmatch(path) for path in paths)
            sure |= bool(re.fullmatch(r"\S+/\S+", written))
            yield Mention(start, start + len(line), paths, sure)
        return
    for within in _WITHIN.finditer(line):
        if paths := _readings(within[2], ""):
            yield Mention(start + within.start(), start + within.end(), paths, sure=bool(whole))


def _readings(written: str, closing: str) -> tuple[str, ...]:
    found: list[str] = []
    for path in (written.strip(), written.strip().rstrip(".,;:!")):
        path = path.removesuffix(closing).strip()
        literal = path
        while len(path) > 2 and _PAIRS.get(path[0]) == path[-1]:
            path = path[1:-1].strip()
        if path.startswith("file://"):
            path = unquote(path.removeprefix("file://"))
        elif "://" in path:
            return ()
        found += [path, literal] if literal.startswith("_") else [path]
        found.append(re.sub(r"\\([ _*()])", r"\1", path))
    return tuple(dict.fromkeys(filter(None, found)))
