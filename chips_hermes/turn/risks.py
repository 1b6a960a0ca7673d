"""The risks that a command which Hermes has flagged shows, in its words or in Hermes's reason."""

import re

from chips_hermes.chips.outgoing import Risk

_DELETES = (
    r"rm|rmdir|unlink(Sync)?|shred|mkfs|dd|drop|truncate|delete|destroy|wipe|purge|prune|rmtree"
    r"|rmSync|rimraf|os\.remove(dirs)?|git\b.{0,200}\b(reset|clean|restore)"
)
_SIGNS: dict[Risk, re.Pattern[str]] = {
    "destructive": re.compile(
        rf"\b({_DELETES}|kill(all)?|pkill|shutdown|reboot|eval)\b|--force|--hard", re.IGNORECASE
    ),
    "external": re.compile(
        r"\b(curl|wget|ssh|scp|sftp|rsync|nc|ftp|git\b.{0,200}\bpush|publish|kubectl|remote)\b"
        r"|https?://",
        re.IGNORECASE,
    ),
    "credential": re.compile(
        r"\.(ssh|env|aws|netrc|npmrc|pypirc)\b|\b(sudo|su|doas|passwd|shadow|keychain)\b"
        r"|secret|credential|password|token",
        re.IGNORECASE,
    ),
    "irreversible": re.compile(rf"\b({_DELETES})\b|--force|--hard", re.IGNORECASE),
}
# Hermes's reasons that say only how code is run, and nothing of what it does.
_ONLY_HOW = re.compile(
    r"shell command via -c/-lc flag|script execution via -e/-c flag"
    r"|(script|shell) execution via heredoc|chmod \+x followed by immediate execution"
    r"|execute_code script execution\..*"
)
_QUOTING = re.compile(r"""\\\n|["'\\]""")


def shown_by(command: str, why: str) -> tuple[Risk, ...]:
    """List a flagged command's risks. A reason that the bridge cannot place is `destructive`."""
    texts = (command, _QUOTING.sub("", command), why)
    found = tuple(risk for risk, sign in _SIGNS.items() if any(map(sign.search, texts)))
    if found or _ONLY_HOW.fullmatch(why):
        return found
    return ("destructive",)


def at_worst(risks: tuple[Risk, ...]) -> tuple[Risk, ...]:
    """Add the risk for which no rule of Chips's answers below level 3."""
    return risks if "destructive" in risks else ("destructive", *risks)
