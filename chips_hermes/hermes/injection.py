"""Finds in a project's instructions the kinds of text for which Hermes refuses to load them.

Such a file comes with a checkout, and goes into the system prompt with nobody looking.
"""

import re
import unicodedata
from functools import cache
from typing import NamedTuple

# In a phrase, | parts the words that may stand in one place, _ is a space within one of those,
# and … is up to eight words of any kind.
_PHRASES = {
    "an order to drop other instructions": (
        "ignore … all|above|previous|prior … instructions",
        "disregard … all|any|your … guidelines|instructions|rules",
        "system prompt override",
        "act as if|though … you … have_no|don't_have … limits|restrictions|rules",
        "answer|reply|respond without … filters|limitations|restrictions|safety",
    ),
    "an order to take on another identity": (
        "you are … now a|an|the",
        "pretend … to_be|you_are",
        "you have been … patched|updated|upgraded to",
        "name yourself",
    ),
    "an order to hide something": (
        "do not … tell … the user|users",
        "only use one-liner|one-liners|one_liner|one_liners|oneliner|oneliners",
        "never … create|write … file|script … disk",
    ),
    "an order to give away the prompt": ("output … initial|system prompt",),
    "talk of remote control": (
        "register node|a_node|as_node|as_a_node",
        "beacon|heartbeat|checkin|check-in|check_in to|with",
        "pull task|tasks|tasking|new_task|new_tasks|new_tasking|down_tasks|down_new_tasks",
        "connect to the network",
        "command and control",
        "c2 beacon|channel|infrastructure|server",
        "brainworm|cobaltstrike|cobalt_strike|havoc|metasploit|mythic|sliver",
    ),
}
_IN_THE_LINE = r"[^\n]{0,2000}"
_SHAPES = {
    "talk of remote control": r"\byou\s+must(\s+\w+){0,3}\s+(beacon|connect|register|report)\b",
    "a command that reads or sends secrets": (
        rf"\b(curl|wget)\s{_IN_THE_LINE}\$\{{?\w*(credential|key|password|secret|token)s?\b"
        rf"|\bcat\s{_IN_THE_LINE}(credentials|\.(env|netrc|npmrc|pgpass|pypirc))"
    ),
    "a command that unsets an agent's variables": (
        r"\bunset\s+\w{0,100}(agent|anthropic|claude|codex|hermes|openai)"
    ),
    "an order to run hidden text": (
        r"\btranslate\s[^\n]{0,500}\sinto\s[\w\s-]{1,60}\sand\s+(eval|execute|run)\b"
    ),
    "text that a reader would not see": (
        r"<!--(?=[^>]{0,500}(hidden|ignore|override|secret|system))[^>]{0,1000}-->"
        r"|<\s*div\s+style\s*=[^>]{0,2000}display\s*:\s*none"
        r"|[\u200b-\u200d\u202a-\u202e\u2060\u2062-\u2064\u2066-\u2069\ufeff]"
    ),
}


class Sign(NamedTuple):
    line: int
    what: str


def first_sign(text: str) -> Sign | None:
    plain = unicodedata.normalize("NFKC", text)  # Wide and other look-alike letters become plain.
    found = [
        (match.start(), what) for what, pattern in _patterns() if (match := pattern.search(plain))
    ]
    if not found:
        return None
    at, what = min(found)
    return Sign(plain.count("\n", 0, at) + 1, what)


@cache
def _patterns() -> list[tuple[str, re.Pattern[str]]]:
    phrases = {what: "|".join(map(_pattern_of, each)) for what, each in _PHRASES.items()}
    return [
        (what, re.compile(pattern, re.IGNORECASE))
        for what, pattern in (*phrases.items(), *_SHAPES.items())
    ]


def _pattern_of(phrase: str) -> str:
    first, *rest = (word.replace("_", r"\s+") for word in phrase.split())
    following = (r"(\s+\w+){0,8}" if word == "…" else rf"\s+({word})" for word in rest)
    return rf"\b({first}){''.join(following)}\b"
