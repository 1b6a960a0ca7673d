"""Finds what a run meant for the room before its last words, which are all that Hermes returns.

A model may give its answer beside a tool call, and then only add a remark. It also says what it is
about to do. Nothing marks which is which, so the tools and the size of the words decide.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from chips_hermes.hermes import history, markers
from chips_hermes.hermes.sessions import Message

WRAPPER = "tool_call"  # Hermes may offer any tool only through this one.
MAKERS = frozenset({"text_to_speech", "text_to_speech_tool", "image_generate"})
# These bring the model nothing to answer with.
_BOOKKEEPING = frozenset({"memory", "todo", "todo_list", "skill_manage"})
_LONG, _MANY_LINES, _MORE_THAN_A_REMARK = 600, 8, 200
_ANNOUNCEMENT = re.compile(
    r"(?:\w+[,.!] )?(?:now,? |first,? )?(?:let me|let's|I['’]ll|I will|I['’]m going to|I need to"
    r"|saving|noting|updating)\b[^.!?\n]*[.!]?|[^.!?\n]*(?::|：|…|\.\.\.)",
    re.IGNORECASE,
)
_TAGGED_FILE = re.compile(r"MEDIA:(~?/[^\n\"\\]{1,1000}\.\w{1,5})")
_COMPARED = 50_000
_RESTATED = 0.8


@dataclass
class Aside:
    """Words that were not the run's last, and the tools that were called with them."""

    words: str
    tools: list[str]


def in_session(messages: Sequence[Message]) -> list[Aside]:
    """List a run's asides, from its messages."""
    said = [message for message in messages if message.get("role") == "assistant"]
    return [
        Aside(history.text_of(message), [name for _, name in _calls(message)])
        for message in said
        # Hermes may take an answer, have the model check its work, and return only what follows.
        if history.calls_of(message) or str(message.get("finish_reason")).startswith("verif")
    ]


def answers(asides: Sequence[Aside], last_words: str) -> list[str]:
    """Pick, oldest first, the asides that are part of the answer and are not said again later."""
    final = markers.without_markers(markers.split_footer(last_words)[0])
    kept: list[str] = []
    later, work_follows = [final], False
    for aside in reversed(asides):
        work_follows |= not _BOOKKEEPING.issuperset(aside.tools)
        words = markers.without_markers(aside.words).strip()
        outweighs = bool(last_words) and len(words) >= max(_MORE_THAN_A_REMARK, 2 * len(final))
        # A short line ahead of a full answer is a remark on the work, whatever it says.
        holds_more = len(words) >= _MORE_THAN_A_REMARK or len(final) < _MORE_THAN_A_REMARK
        closes = bool(words) and holds_more and not (work_follows or _is_announcement(words))
        if (closes or outweighs or _is_substantial(words)) and not _is_restated(words, later):
            kept.insert(0, words)
            later = [final, *kept[:3]]
    return kept


def before(messages: Sequence[Message], last_words: str) -> list[str]:
    """Give all that is to be posted ahead of a run's last words."""
    said = answers(in_session(messages), last_words)
    if any("MEDIA:" in words for words in (*said, last_words)):
        return said
    # As in Hermes's own chats, a picture or a voice that was made is sent without being named.
    return [*(f"MEDIA:{path}" for path in dict.fromkeys(_files_made(messages))), *said]


def _is_announcement(words: str) -> bool:
    return len(words) < _MORE_THAN_A_REMARK and _ANNOUNCEMENT.fullmatch(words) is not None


def _is_substantial(words: str) -> bool:
    if len(words) >= _LONG or _TAGGED_FILE.search(words) or "![" in words:
        return True
    return sum(bool(line.strip()) for line in words.splitlines()) >= _MANY_LINES


def _is_restated(words: str, later: Sequence[str]) -> bool:
    if any(words in text for text in later):
        return True
    phrases = _phrases(words)
    if not phrases or len(words) > _COMPARED:
        return False
    return any(len(phrases & _phrases(text)) >= _RESTATED * len(phrases) for text in later)


def _phrases(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"\w+", text[:_COMPARED].casefold())
    return set(zip(words, words[1:], words[2:], strict=False))


def _calls(message: Message) -> Iterator[tuple[str, str]]:
    """Give each call's id, and the name of the tool that it reaches."""
    for call, name, arguments in history.calls_of(message):
        named = re.search(r'"name":\s*"([\w.-]+)"', arguments) if name == WRAPPER else None
        yield call, named[1] if named else name


def _files_made(messages: Sequence[Message]) -> Iterator[str]:
    making = {call for message in messages for call, name in _calls(message) if name in MAKERS}
    for message in messages:
        if message.get("role") == "tool" and message.get("tool_call_id") in making:
            with suppress(ValueError):
                result = history.leading_object(history.text_of(message))
                fields = (result.get(name) for name in ("host_image", "image", "file_path"))
                paths = [path for path in fields if isinstance(path, str) and path.startswith("/")]
                if result.get("success"):
                    yield from _TAGGED_FILE.findall(str(result.get("media_tag"))) or paths[:1]
