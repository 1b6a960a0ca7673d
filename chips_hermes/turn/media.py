"""Finds the files that a reply names: with `MEDIA:`, as a picture or a link, or by a bare path.

Where a name ends cannot be told from the words alone. So one `MEDIA:` may give several mentions
with the same `place`, and the first whose file exists counts.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from urllib.parse import quote, unquote

from chips_hermes.turn import markdown
from chips_hermes.turn.markdown import Span

MOST = 200
_LONGEST_LINE = 20_000
_READ_AT_MOST = 400_000  # Of the lines that may name a file.
_LONGEST_PATH = 1000
_DIRECTIVE = re.compile(r"[ \t]{0,8}\[\[(?:as_document|audio_as_voice)\]\]")
_LINE = re.compile(r"[\s>]*+(?:[-*+•]\s++|\d++[.)]\s++)?([*_`\"'“‘]*+)MEDIA([*_`]*+):(.*)")
_TAG = re.compile(r"MEDIA:[ \t]*+")
_BEFORE_ITS_PATH = re.compile(r"(?<=MEDIA:)\s{1,20}(?=~?/)")
_IN_JSON = re.compile(r'":\s?"$')
_WORD = re.compile(r"\"[^\"]+\"|'[^']+'|`[^`]+`|[^\s*`]*[^\s*`.,;:!?)]")
_EXTENSION = re.compile(r"\.(?=\d{0,9}[A-Za-z])[A-Za-z0-9]{1,10}(?![A-Za-z0-9])")
_LINK = re.compile(r"\[[^\]]{0,300}\]\((.+)\)")
_PAIRS = {'"': '"', "'": "'", "`": "`", "“": "”", "‘": "’", "<": ">", "*": "*", "_": "_"}
_AROUND = _PAIRS | {"[": "]", "(": ")"}
# The kinds of file that Hermes's own chats send for a mere path. Source code is not among them.
_KINDS = (
    "png jpe?g gif webp bmp tiff svg mp[34] mov avi mkv webm 3gp m[24]a wav ogg opus flac pdf "
    "docx? od[tsp] rtf txt md epub xlsx? [ct]sv json xml ya?ml km[zl] geojson gpx pptx? key zip "
    "tar t?gz bz2 xz 7z rar apk ipa html?"
)
_DOCUMENT = re.compile(rf"\.(?i:{_KINDS.replace(' ', '|')})(?!\.?[A-Za-z0-9_])")
_BARE_PATH = re.compile(rf"(?<![/:\w.~-])~?/[\w./-]{{1,{_LONGEST_PATH}}}{_DOCUMENT.pattern}")
_LOCAL = re.compile(r"(?:file://|sandbox:)?(?!//|#|[A-Za-z][\w+.-]*:)(.+)")
_IMG = re.compile(r"<img\s[^<>]{0,300}?src=[\"']?([^\s\"'<>]++)[^<>]{0,300}>(?:\s?</img>)?")
_ADDRESS = re.compile(
    r"(?:\*\* ?|[`\"'<] ?| )?(https?://(?:(?!MEDIA:)[^\s<>\"`*()\[\]，。（）]|\([^\s()]*\))+)(?<![.,;:!?'_])"
)
_PICTURE = re.compile(r"\.(?:png|jpe?g|gif|webp)(?:$|[?#])|fal\.media|replicate\.delivery", re.I)
_SIGNS = re.compile(r"MEDIA|<img\s|\[\[a[su]|\]\((?!https?:|#)|(?<![/:\w.~-])~?/[\w-]*+[./][\w.-]")


@dataclass(frozen=True)
class Mention:
    """A stretch of a reply that may name a file. One with no `paths` is only to be reworded."""

    place: int
    start: int
    end: int
    paths: tuple[str, ...]  # Ways to read it, the most literal first.
    sure: bool = False  # Otherwise it is prose, unless there is such a file.
    instead: str = ""  # What stands in its place in the post.
    in_passing: bool = False  # A bare path, which stays in the words, and is never refused aloud.
    too_many: bool = False


def may_name_files(reply: str) -> bool:
    """Say, without parsing, whether `find` is worth asking."""
    return _SIGNS.search(reply) is not None


def find(reply: str) -> tuple[Mention, ...]:
    """Find what a reply names outside its fenced code. The first file past `MOST` is `too_many`."""
    if not may_name_files(reply):
        return ()
    found: list[Mention] = []
    places, counts, unread = set[int](), Counter[bool](), _READ_AT_MOST
    joined = _BEFORE_ITS_PATH.sub(lambda gap: " " * len(gap[0]), reply)
    for start, line in markdown.prose(joined):
        if len(line) > _LONGEST_LINE or not _SIGNS.search(line):
            continue
        # A long list of paths must not keep a `MEDIA:` line after it from being read.
        if unread < (-_READ_AT_MOST if "MEDIA" in line else 0):
            continue
        unread -= len(line)
        for mention in _in_line(line, start):
            if mention.paths and mention.place not in places:
                places.add(mention.place)
                counts[mention.in_passing] += 1
            if not mention.paths or counts[mention.in_passing] <= MOST:
                found.append(mention)
            elif mention.sure:
                return (*found, replace(mention, too_many=True))
    return tuple(found)


def without(reply: str, mentions: Iterable[Mention]) -> str:
    """Give a reply with each of these mentions replaced by what stands for it."""
    kept, position = "", 0
    for mention in sorted(mentions, key=lambda mention: (mention.start, -mention.end)):
        if mention.in_passing or mention.end <= position:
            continue
        kept += reply[position : mention.start] + mention.instead
        position = mention.end
        while kept.endswith("\n\n") and reply[position : position + 1] == "\n":
            position += 1
    return (kept + reply[position:]).strip() if position else reply


def _in_line(line: str, start: int) -> Iterator[Mention]:
    spans = markdown.spans(line)
    code = {at for span in spans if span.kind == "code" for at in range(span.start, span.end)}
    marked = {at for span in spans for at in range(span.start, span.end)}
    tagged = list(_tagged(line, start, code))
    for directive in _DIRECTIVE.finditer(line):
        if directive.end() - 1 not in code:
            first, last = (
                (0, len(line)) if line.strip() == directive[0].strip() else directive.span()
            )
            yield Mention(start + first, start + first, start + last, ())
    yield from tagged
    named = {path for mention in tagged for path in mention.paths}
    for span in spans:
        yield from (each for each in _linked(span, start) if named.isdisjoint(each.paths))
    for tag in _IMG.finditer(line):
        if tag.start() not in code:
            marked.update(range(*tag.span()))
            yield from _linked(Span("tag", *tag.span(), target=tag[1]), start)
    for path in _BARE_PATH.finditer(line):
        if path.start() not in marked and path[0] not in named:
            first, last = start + path.start(), start + path.end()
            yield Mention(first, first, last, (path[0],), in_passing=True)


def _linked(span: Span, start: int) -> Iterator[Mention]:
    """Read a picture or a link whose address is on this machine, or an `<img>` of any kind."""
    first, last = start + span.start, start + span.end
    local = _LOCAL.fullmatch(span.target)
    if local is None:
        if span.kind == "tag" and span.target.startswith(("http://", "https://")):
            yield Mention(first, first, last, (), instead=_drawn(span.target, is_picture=True))
        return
    paths = tuple(dict.fromkeys([local[1], unquote(local[1], errors="surrogateescape")]))
    if span.kind != "link":
        caption = span.label if " " in span.label.strip() else ""
        yield Mention(first, first, last, paths, sure=True, instead=caption)
    elif local[1] != span.target or _DOCUMENT.search(local[1]):
        yield Mention(first, first, last, paths, sure=local[1] != span.target, instead=span.label)


def _drawn(address: str, *, is_picture: bool) -> str:
    """Write an address as Chips draws one. The bridge never fetches it."""
    target = quote(address, safe="%/:?#&=+,;~!$'")
    name = re.split(r"[?#]", address)[0].rstrip("/").rpartition("/")[2]
    label = re.sub(r"[^\w.-]+", " ", unquote(name)).strip()[:100] or "link"
    return f"{'!' if is_picture else ''}[{label}]({target})"


def _tagged(line: str, start: int, code: set[int]) -> Iterator[Mention]:
    whole = _whole_line(line, start) if line.count("MEDIA:") <= 1 else None
    parts = list(_within(line, start, code))
    if whole is None:
        yield from parts
        return
    # The line may go on after the name, with a caption.
    shorter = [
        replace(part, place=whole.place, sure=False)
        for part in parts
        if part.paths and part.paths[0] not in whole.paths
    ]
    if shorter:
        yield from (replace(whole, sure=False), *shorter)
    yield whole


def _whole_line(line: str, start: int) -> Mention | None:
    found = _LINE.fullmatch(_DIRECTIVE.sub("", line).rstrip())
    if found is None:
        return None
    opened, written = found[1].removesuffix(found[2][::-1]), found[3]
    closing = "".join(_PAIRS[mark] for mark in reversed(opened))
    if closing and written.startswith(closing):  # As in **MEDIA:** report.pdf
        written, closing = written.removeprefix(closing), ""
    paths = _readings(written, closing)
    stuck_on = not written[:1].isspace()
    sure = any(_looks_like_a_path(path, stuck_on) for path in paths)
    return Mention(start, start, start + len(line), paths, sure) if paths else None


def _looks_like_a_path(path: str, stuck_on: bool) -> bool:
    if path.startswith(("/", "~/", "./", "../")):
        return True
    typed = any(found.end() == len(path) for found in _EXTENSION.finditer(path))
    if stuck_on:
        return typed or ("/" in path and " " not in path)
    return typed and not {" ", "@"} & set(path)


def _within(line: str, start: int, code: set[int]) -> Iterator[Mention]:
    for number, tag in enumerate(_TAG.finditer(line)):
        before = line[max(tag.start() - 4, 0) : tag.start()]
        ends_a_word = number == 0 and before[-1:].isascii() and before[-1:].isupper()
        if ends_a_word or _IN_JSON.search(before):
            continue
        place = start + tag.start()
        if address := _ADDRESS.match(line, tag.end()):
            yield from _addressed(line, start, tag.start(), address, code)
            continue
        rest = line[tag.end() : tag.end() + _LONGEST_PATH].partition("MEDIA:")[0]
        ends = {found.end() for found in list(_EXTENSION.finditer(rest))[:4]}
        if word := _WORD.match(rest):
            ends = {word.end()} if rest[0] in "\"'`" else ends | {word.end()}
        certain = None
        for end in sorted(ends, reverse=True):
            if paths := _readings(rest[:end], ""):
                first, last = _dressed(line, tag.start(), tag.end() + end)
                yield (mention := Mention(place, start + first, start + last, paths))
                if paths[0].startswith(("/", "~/")) and _DOCUMENT.search(paths[0]):
                    certain = replace(mention, sure=True)
        if certain and tag.start() not in code:  # It is a file even if there is none.
            yield certain


def _addressed(
    line: str, start: int, tag: int, address: re.Match[str], code: set[int]
) -> Iterator[Mention]:
    """Reword a `MEDIA:` that names an address on the web."""
    if line.endswith("](", 0, tag):  # It is a picture or a link already.
        yield Mention(start + tag, start + tag, start + address.start(1), ())
        return
    opened, end = line[address.start() : address.start(1)].strip(), address.end()
    closing = "".join(_PAIRS[mark] for mark in opened)
    if line.startswith(closing, end):
        end += len(closing)
    elif line.endswith(opened, 0, tag):  # As in **MEDIA:** https://…
        tag -= len(opened)
    first, last = _dressed(line, tag, end)
    if tag not in code or line[first:last] == line.strip():
        drawn = _drawn(address[1], is_picture=bool(_PICTURE.search(address[1])))
        yield Mention(start + first, start + first, start + last, (), instead=drawn)


def _dressed(line: str, first: int, last: int) -> tuple[int, int]:
    """A span, with the marks around it."""
    while first and line[last:] and _AROUND.get(line[first - 1]) == line[last]:
        first, last = first - 1, last + 1
    if line[first] == "(" and (label := re.search(r"!?\[[^\[\]]{0,200}\]$", line[:first][-210:])):
        first -= len(label[0])
    directive = _DIRECTIVE.match(line, last)
    return first, directive.end() if directive else last


def _readings(written: str, closing: str) -> tuple[str, ...]:
    found: list[str] = []
    for path in (written.strip(), written.strip().rstrip(".,;:!")):
        path = path.removesuffix(closing).strip()
        literal = path
        while len(path) > 2 and _PAIRS.get(path[0]) == path[-1]:
            path = path[1:-1].strip()
        if link := _LINK.fullmatch(path):
            path = link[1]
        path = path.removeprefix("file://")
        if "://" in path:
            return ()
        found += [path, literal] if literal.startswith("_") else [path]
        found += [re.sub(r"\\([ _*()])", r"\1", path), unquote(path, errors="surrogateescape")]
    return tuple(dict.fromkeys(filter(None, found)))
