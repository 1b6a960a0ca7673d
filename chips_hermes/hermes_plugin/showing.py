"""How a call is shown in a room: without its secrets, and with every word that could be run."""

import json
import re
import shutil
from collections import Counter
from typing import Any

from . import host, offering

STRUCK = "***"
_SECRET = re.compile(r"(?i)password|passphrase|secret|token$|api[_-]?key|authorization|cookie")
_RUN = ("command", "cmd", "code", "data", "script")  # Arguments whose words may be run.
_TELLING = (
    "command",
    "path",
    "query",
    "pattern",
    "url",
    "urls",
    "goal",
    "question",
    "name",
    "agent",
    "task",
)

_WORD = re.compile(r"""[^\s;|&<>()`'"\\$={}\[\],:@?]+""")
_PRIVATE_KEY = re.compile(r"(?<=PRIVATE KEY-----)(?:\n[A-Za-z0-9+/=]{40,}+(?=\n))++")
_LOOKS_BACK = 200
# What stands just before a value: `NAME=`, `user:` or `"name": "`.
_LABEL = re.compile(r"""(\w+)(?:[=:]["']?|["']: ?["'])\Z""")
_COMMAND_STARTS = re.compile(
    r"""(?:\A|[;|&(`{!\n]|\b(?:then|do|else))[ \t]*(?:\w+=\S*[ \t]+)*["'\\]*\Z"""
)


def step(tool: str, arguments: dict[str, Any]) -> dict[str, str]:
    """Give a step's preview. Where an ask of Hermes's would hide a word, say how to show it."""
    telling = [arguments.get("action"), *(arguments.get(name) for name in (*_TELLING, "code"))]
    if tool in offering.every_tool() and not any(telling):
        telling = [arguments.get("id")]
    words = [" ".join(map(str, each)) if isinstance(each, list) else each for each in telling]
    preview = " ".join([str(each) for each in words if each][:2])[:4000]
    asked = _as_asked(tool, arguments)
    if not asked:
        return {"preview": host.without_secrets(preview)}
    masked = host.without_secrets(asked)
    unmasked = {"masked": masked, "command": command(asked)} if masked != asked else {}
    return {"preview": command(preview)} | unmasked


def card(tool: str, arguments: dict[str, Any], *, flagged: bool = False) -> dict[str, object]:
    """Give every argument as text, and say whether anything was struck from what will be run.

    A `flagged` script is given as the command that Hermes's own ask would show.
    """
    masked = host.without_secrets(_as_asked(tool, arguments))
    if flagged and tool == "execute_code":
        arguments = {"command": _as_asked(tool, arguments)}
    struck = _struck(arguments)
    return {
        "input": {
            name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            for name, value in struck.items()
        },
        "struck": any(struck.get(name) != arguments.get(name) for name in _RUN),
        "masked": masked,
    }


def command(text: str) -> str:
    """Strike each word that Hermes would mask, unless it could be run.

    Hermes takes whatever follows `API_KEY=` for its value, even the next word.
    """
    text = _PRIVATE_KEY.sub(_without_key_lines, text)
    words = Counter(_WORD.findall(text))
    hidden = words.keys() - _WORD.findall(host.without_secrets(text))

    def shown(word: re.Match[str]) -> str:
        return STRUCK if word[0] in hidden and _is_only_data(word, words) else word[0]

    return _WORD.sub(shown, text)


def _is_only_data(found: re.Match[str], words: Counter[str]) -> bool:
    word, text = found[0], found.string
    if word.startswith((".", "/", "~", "-")) or text.startswith("(", found.end()):
        return False
    before = text[max(found.start() - _LOOKS_BACK, 0) : found.start()]
    if label := _LABEL.search(before):
        # A value whose name comes again may be run by it, as in `$NAME args`.
        is_data = (_is_like_a_key(word) and "/" not in word) or words[label[1]] <= 1
    else:
        is_data = _is_like_a_key(word) and "/" not in word and not _COMMAND_STARTS.search(before)
    return is_data and not shutil.which(word)


def _is_like_a_key(word: str) -> bool:
    return len(word) >= 16 and any(map(str.isdigit, word)) and any(map(str.isalpha, word))


def _without_key_lines(block: re.Match[str]) -> str:
    programs = [line for line in block[0].split() if shutil.which(line)]
    return "\n".join(["", "[private key]", *programs])


def _as_asked(tool: str, arguments: dict[str, Any]) -> str:
    """Give the command that an ask of Hermes's about this call would hold, before it is masked."""
    if tool == "execute_code":
        return f"execute_code <<'PY'\n{arguments.get('code')}\nPY"
    return str(arguments.get("command")) if offering.runs_a_command(tool) else ""


def _struck(value: Any, name: str = "") -> Any:
    if _SECRET.search(name):
        return "[secret]"
    if isinstance(value, dict):
        return {str(key): _struck(inner, str(key)) for key, inner in value.items()}
    if isinstance(value, list):
        return [_struck(inner, name) for inner in value]
    if isinstance(value, str):
        return command(value) if name in _RUN else host.without_secrets(value)
    return value
