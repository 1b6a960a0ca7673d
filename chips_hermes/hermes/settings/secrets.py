"""Tells a secret in a `.env` from a setting that is only named like one."""

import re

_NAMED_LIKE_ONE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|_PASS)$")
# Any other KEY may as well be a project's, a column's or a keyboard's.
_SURELY_ONE = re.compile(
    r"(?<!KEY)$|SECRET|(API|SERVER|ACCESS|PRIVATE|AUTH|MASTER|ADMIN|SIGNING|ENCRYPTION)_?KEY$"
)
_PUBLIC = re.compile(r"(PUBLIC|PUBLISHABLE)_KEY$")
_A_WORD = re.compile(r"[a-z-]{0,15}")  # As in "postgres". Striking it would mangle replies.
_WORDS = re.compile(r"([A-Z]+|[A-Z]?[a-z]+([A-Z][a-z]{2,})*(Id)?)?[0-9]{0,4}")
_LONGEST_WORD, _LONGEST_NAME = 15, 32
_A_PATH = re.compile(r"(~|\.{1,2})/.*|/.*\..*|/(etc|home|root|run|Users|var)/.*")


def is_secret(name: str, value: str) -> bool:
    """Say whether a variable's value must be struck. One that could be either is."""
    name = name.upper()
    if not _NAMED_LIKE_ONE.search(name) or _PUBLIC.search(name) or _A_WORD.fullmatch(value):
        return False
    if name.endswith("KEY") and _A_PATH.fullmatch(value):
        return False
    return bool(_SURELY_ONE.search(name)) or not _is_a_name(value)


def _is_a_name(value: str) -> bool:
    parts = re.split(r"[-_.:+ ]", value)
    if len(value) > _LONGEST_NAME or not any(part[:1].isalpha() for part in parts):
        return False
    return all(len(part) <= _LONGEST_WORD and _WORDS.fullmatch(part) for part in parts)
