"""Text as Chips measures and reads it. Its limits count UTF-16 units, so an emoji is two."""

import re

from chips_hermes.base.redact import strike

MESSAGE_LIMIT = 64_000
SUMMARY_LIMIT = 20_000
PREVIEW_LIMIT = 200_000
NO_REPLY = "NO_REPLY"
_PASS = re.compile(r"[\s`*_\"'“”]*NO_REPLY[\s`*_\"'“”.!]*")


def clean(text: str) -> str:
    """Take out the keys that the bridge knows, and what a database refuses.

    That is NUL, and the stand-ins for bytes that are not UTF-8, as in a file's name.
    """
    return strike(text.replace("\0", "").encode(errors="replace").decode())


def units(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2


def head(text: str, limit: int) -> str:
    """The longest start of `text` that fits, never ending in half an emoji."""
    return text[:limit].encode("utf-16-le", "replace")[: limit * 2].decode("utf-16-le", "ignore")


def clip(text: str, limit: int) -> str:
    return text if units(text[: limit + 1]) <= limit else head(text, limit - 1) + "…"


def one_line(text: str) -> str:
    return " ".join(text.split())


def in_brief(text: str, limit: int) -> str:
    """Anyone's text, as one line that Chips takes. Keys are struck before the cut."""
    return clip(one_line(clean(text)), limit)


def code(text: object, limit: int = 300) -> str:
    """Show a name or a path as it is, in a code span. It addresses nobody."""
    shown = in_brief(str(text), limit).replace("`", "'").replace("@", "＠")
    return f"`{shown}`"


def block(text: str) -> str:
    """Show anyone's lines in a code block that they cannot leave, and that addresses nobody.

    Chips finds mentions in a message's source, where a fence does not shield them.
    """
    shown = clean(text).replace("@", "＠")
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", shown)))
    return f"{fence}\n{shown}\n{fence}"


def plain(text: str, limit: int) -> str:
    """Show a line of anyone's prose, in which nothing is Markdown or a mention."""
    return re.sub(r"[\\`*_\[\]<>]", r"\\\g<0>", in_brief(text, limit)).replace("@", "＠")


def file_name(name: str) -> str:
    """For the bridge's own words about a file. Its name stays text, and addresses nobody."""
    return code(name)


def is_pass(text: str) -> bool:
    return _PASS.fullmatch(text) is not None
