"""Names and @handles: no two participants share a name, and an agent's is numbered if it must."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping

_HANDLE = "[a-z0-9_-][a-z0-9_.-]{0,58}[a-z0-9-]"
_MENTION = re.compile(rf"(?:^|[\s*(\"'“‘]|(?<![a-z0-9])_)@({_HANDLE})", re.IGNORECASE | re.ASCII)
_NUMBERED = re.compile(r"(.*\S)\s+[1-9]\d*")
# Chips's own words for the lead agent and for the reader. An agent asking for one is numbered.
_RESERVED = ("main", "you")


def _folded(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).lower().split())


def _family(name: str) -> str:
    numbered = _NUMBERED.fullmatch(name)
    return numbered[1] if numbered else name


def is_form_of(name: str, base: str) -> bool:
    return _folded(base) in (_folded(name), _folded(_family(name)))


class Names:
    def __init__(self) -> None:
        self._taken = set(_RESERVED)
        self._held: dict[object, str] = {}
        self._next_number: dict[str, int] = {}

    def free(self, wanted: str) -> str:
        """`wanted`, or the lowest numbered form of it that nobody has."""
        if _folded(wanted) not in self._taken:
            return wanted
        family = _family(wanted) if _folded(_family(wanted)) in self._taken else wanted
        number = self._next_number.get(_folded(family), 2)
        while _folded(f"{family[:112]} {number}") in self._taken:
            number += 1
        self._next_number[_folded(family)] = number
        return f"{family[:112]} {number}"

    def take(self, wanted: str, holder: object) -> str:
        self.release(holder)
        name = self.free(wanted)
        self._held[holder] = name
        self._taken.add(_folded(name))
        return name

    def release(self, holder: object) -> None:
        name = self._held.pop(holder, None)
        if name is None:
            return
        self._taken.discard(_folded(name))
        if numbered := _NUMBERED.fullmatch(name):
            family = _folded(numbered[1])
            lowest = min(self._next_number.get(family, 2), int(name.split()[-1]))
            self._next_number[family] = max(lowest, 2)


def handles_in(text: str) -> list[str]:
    return list(dict.fromkeys(h.lower() for h in _MENTION.findall(text))) if "@" in text else []


def handle_of(name: str) -> str | None:
    """What reaches somebody of this name. A name outside ASCII has no handle."""
    whole = "".join(name.split())
    return f"@{whole}" if re.fullmatch(_HANDLE, whole, re.IGNORECASE | re.ASCII) else None


def mentioned(text: str, names: Mapping[str, str], aliases: Mapping[str, str]) -> list[str]:
    """The ids that a text's @handles name: by whole name, unshared first word, then alias."""
    handles = handles_in(text)
    if not handles:
        return []
    firsts = {id_: name.lower().split()[0] for id_, name in names.items()}
    shared = Counter(firsts.values())
    known = {"".join(name.lower().split()): id_ for id_, name in aliases.items()}
    known |= {first: id_ for id_, first in firsts.items() if shared[first] == 1}
    known |= {"".join(name.lower().split()): id_ for id_, name in names.items()}
    return list(dict.fromkeys(known[h] for h in handles if h in known and h != "all"))
