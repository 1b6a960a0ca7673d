"""Names for files and folders, made from what people typed."""

import itertools
import re
import unicodedata
from collections.abc import Iterator

_LONGEST = 200  # In bytes. File systems take 255.


def safe(name: str, otherwise: str = "file") -> str:
    """One visible part of a path, in any script, that a shell takes inside quotes as it is."""
    name = unicodedata.normalize("NFC", name)
    name = "".join(" " if unicodedata.category(each)[0] in "CZ" else each for each in name)
    name = re.sub(r"""[/\\:*?"'<>|$`!]""", "_", " ".join(name.split())).lstrip(".-~ ")
    stem, suffix = split(name)
    stem = stem.encode()[: _LONGEST - len(suffix)].decode(errors="ignore")
    return (stem + suffix).rstrip(". ") or otherwise


def split(name: str) -> tuple[str, str]:
    found = re.search(r"(?<=.)(\.tar)?\.[A-Za-z0-9]{1,10}$", name)
    return (name[: found.start()], found[0]) if found else (name, "")


def numbered(stem: str, suffix: str) -> Iterator[str]:
    yield stem + suffix
    yield from (f"{stem}-{number}{suffix}" for number in itertools.count(2))


def is_among(name: str, words: str) -> bool:
    """Whatever its case, and however its accents are stored: a Mac keeps them apart."""
    name, words = (unicodedata.normalize("NFC", each).casefold() for each in (name, words))
    # Only ASCII can run into a name, since other scripts may put no space around one.
    return re.search(rf"(?a)(?<![\w-]){re.escape(name)}(?!\.?\w)", words) is not None
