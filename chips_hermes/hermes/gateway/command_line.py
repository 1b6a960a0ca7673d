"""Reads a process's command line as a `hermes` command, however Hermes was installed."""

import ast
import re
from contextlib import suppress
from pathlib import Path

_ENTRIES = ("hermes", "hermes_cli.main", "hermes_cli/main.py")
# The installer's launcher imports Hermes's entry point, and its services and updater use runpy.
_RUNS_HERMES = re.compile(r"from hermes_cli\.main import main|run_module\(\W+hermes_cli\.main\b")
# Hermes starts itself again under another Python with this, and with no arguments after it.
_SETS_ARGUMENTS = re.compile(r"import sys, runpy; .*?; sys\.argv = (\[.*?\]); (?:exec\(|runpy\.)")


def hermes_arguments(words: list[str]) -> tuple[str | None, list[str]]:
    """Give the profile that a `hermes` command line names, and its other arguments."""
    profile, arguments = None, []
    rest = iter(_after_entry(words))
    for word in rest:
        if word in ("--profile", "-p"):
            profile = next(rest, None)
        elif word.startswith("--profile="):
            profile = word.partition("=")[2]
        elif not word.startswith("-"):
            arguments.append(word)
    return profile, arguments


def _after_entry(words: list[str]) -> list[str]:
    program = Path(words[0]).name.lower() if words else ""
    if program.startswith("python") and (start := _script_at(words)):
        return _after_script(words[start], words[start + 1 :])
    interprets = program.startswith("python") or program.endswith("sh")
    for index, word in enumerate(words[: 4 if interprets else 1]):
        if _is_entry(word):
            return words[index + 1 :]
    return []


def _is_entry(word: str) -> bool:
    return any(word == entry or word.endswith(f"/{entry}") for entry in _ENTRIES)


def _script_at(words: list[str]) -> int | None:
    """Find the script in `python [options] -c SCRIPT`."""
    for index, word in enumerate(words[1:-1], start=1):
        if word == "-c":
            return index + 1
        if word == "-m" or not (word.startswith("-") or words[index - 1] in ("-X", "-W")):
            break
    return None


def _after_script(script: str, rest: list[str]) -> list[str]:
    is_hermes = bool(_RUNS_HERMES.search(script))
    if found := _SETS_ARGUMENTS.match(script):
        with suppress(ValueError, SyntaxError, TypeError):
            first, *rest = map(str, ast.literal_eval(found[1]))
            is_hermes = is_hermes or _is_entry(first)
    return rest if is_hermes else []
