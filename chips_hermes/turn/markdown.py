"""Where a text has code, tables, pictures and links. The parser is imported on first use."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_inline import StateInline

LONGEST_OPENING = 100
_WINDOW = 64_000  # The parser takes far more memory than its text, so it is given this at a time.
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]++")
_ROW = re.compile(r"\s*\|.*\|\s*")


@dataclass(frozen=True)
class Block:
    """Fenced code or a table, by its lines."""

    kind: Literal["code", "table"]
    first: int
    end: int
    opening: str = ""  # The lines with which it can be begun again, if it may go on.
    closing: str = ""


@dataclass(frozen=True)
class Span:
    """Inline code, a picture or a link, by its place in a line."""

    kind: str
    start: int
    end: int
    target: str = ""
    label: str = ""


def lines_of(text: str) -> list[str]:
    """Split a text where the parser does, and keep each line's end."""
    return _LINE.findall(text)


def blocks(lines: list[str]) -> list[Block]:
    """Find the fenced code and the tables in some lines."""
    found = []
    for token in _parser().parse("".join(lines).rstrip("\r\n") + "\n" if lines else ""):
        first, end = token.map or (0, 0)
        if token.type == "fence":
            is_open = token.content.count("\n") == end - first - 1
            indent = re.sub(r"[^>\t]", " ", lines[first].partition(token.markup)[0])
            fence = indent + token.markup
            opening = (fence + token.info)[:LONGEST_OPENING] + "\n"
            again = (opening, fence) if is_open and len(fence) < LONGEST_OPENING else ()
            found.append(Block("code", first, end, *again))
        elif token.type == "table_open":
            found.append(Block("table", first, end, "".join(lines[first : first + 2])))
        elif token.type == "paragraph_open":
            # Chips also draws rows that have no line of dashes.
            top = end
            while top > first and _ROW.fullmatch(lines[top - 1]):
                top -= 1
            if end - top > 1:
                found.append(Block("table", top, end, lines[top]))
    return found


def unfinished(lines: list[str]) -> Block | None:
    """Give the block in which a line after these would stand."""
    last = next(reversed(blocks(lines)), None)
    if last is None or not last.opening:
        return None
    rest = lines[last.end :]
    goes_on = not any(map(str.strip, rest)) if last.kind == "code" else not rest
    return last if goes_on else None


def prose(text: str) -> Iterator[tuple[int, str]]:
    """Give each line that is not fenced code, with its place in the text."""
    start, opening = 0, ""
    while start < len(text):
        end = text.find("\n", start + _WINDOW) + 1 or len(text)
        window, code = text[start:end], set[int]()
        lines = lines_of(opening + window)
        skipped = 1 if opening else 0
        if opening or "```" in window or "~~~" in window:
            fenced = [block for block in blocks(lines) if block.kind == "code"]
            code = {number for block in fenced for number in range(block.first, block.end)}
            goes_on = fenced and not any(map(str.strip, lines[fenced[-1].end :]))
            opening = fenced[-1].opening if goes_on else ""
        for number, line in enumerate(lines[skipped:], skipped):
            if number not in code:
                yield start, line
            start += len(line)


def spans(line: str) -> list[Span]:
    """Find the inline code, the pictures and the links of one line."""
    found: list[Span] = []
    if "`" in line or "](" in line:
        _parser().inline.parse(line, _parser(), {"line": line, "spans": found}, [])
    return found


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt, rules_inline

    class Parser(MarkdownIt):
        def normalizeLink(self, url: str) -> str:
            return url

        def validateLink(self, url: str) -> bool:
            return True  # Nothing is rendered, and `file:` is wanted.

    # Chips draws none of what is turned off. Only `spans` needs a block's words parsed.
    parser = Parser("commonmark", {"html": False}).enable("table")
    parser.disable(["code", "lheading", "reference", "inline", "text_join", "emphasis"])
    parser.inline.ruler.at("backticks", _noting("code", rules_inline.backtick))
    parser.inline.ruler.at("image", _noting("picture", rules_inline.image))
    parser.inline.ruler.at("link", _noting("link", rules_inline.link))
    # It compiles its rules on first use, which two threads must not do at once.
    parser.parse("a")
    parser.inline.parse("a", parser, {}, [])
    return parser


_Rule = Callable[["StateInline", bool], bool]


def _noting(kind: str, rule: _Rule) -> _Rule:
    """Have a rule note where it matched, which the parser's tokens do not tell."""

    def noted(state: "StateInline", silent: bool) -> bool:
        start, count = state.pos, len(state.tokens)
        if not rule(state, silent):
            return False
        made = [token for token in state.tokens[count:] if token.type != "text"]
        if made and not silent and state.src is state.env["line"]:
            target = made[0].attrs.get("src") or made[0].attrs.get("href") or ""
            label = state.src[start : state.pos].partition("[")[2].rpartition("](")[0]
            state.env["spans"].append(Span(kind, start, state.pos, str(target), label))
        return True

    return noted
