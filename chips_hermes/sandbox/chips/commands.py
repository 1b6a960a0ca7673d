"""Read the command of an ask as Chips does, to say which answers may cover it.

Chips has two lists, and neither denies anything. One has the commands that get no standing answer.
The shorter one has those that level 2 and a hold leave to a person. For that one Chips follows a
line further than this does: into here-documents, variables, package runners and curl's flags.
"""

import re
import shlex
from pathlib import PurePosixPath

from .wire import Json

Command = str | list[str]

_SHELL_KINDS = {"shell", "bash", "zsh", "sh", "exec", "execute", "terminal"}
_LONGEST = 10_000
_DEEPEST = 6


def _entries(text: str) -> list[list[str]]:
    return [entry.split() for entry in text.split(",")]


_LEFT_TO_A_PERSON = _entries(
    "rm, rmdir, find -delete, dd, mkfs, sudo, su, doas, ssh, scp, rsync, curl, wget, shutdown,"
    "reboot, git push, git reset, git clean, npm publish, pnpm publish, yarn publish, gh api,"
    "gh repo delete, gh pr merge, gh release delete, kubectl delete"
)
_ANSWERED_ONCE = _LEFT_TO_A_PERSON + _entries(
    "chmod, chown, kill, killall, pkill, cp, mv, tee, truncate, sed -i, sed --in-place,"
    "git checkout, git restore, find -exec, find -execdir, find -ok, sh -c, bash -c, zsh -c, eval,"
    "exec, xargs, env, command, builtin, nohup, time, timeout, nice, watch, awk, node -e,"
    "node --eval, node -p, node --print, python -c, python3 -c, perl -e, ruby -e, osascript -e,"
    "deno eval, npm exec, pnpm exec, pnpm dlx, yarn exec, yarn dlx, uv run, docker run,"
    "docker exec, kubectl exec"
)
# The second word of these says what they do, so a standing answer keeps it.
_TAKES_A_VERB = re.compile(
    "git|p?npm|yarn|bun|deno|cargo|go|docker|kubectl|gh|brew|pip3?|uv|make|swift|xcrun|launchctl"
    "|node|python3?|ruby|perl|php|(ba|z)?sh|tsx|ts-node|p?npx|bunx|osascript"
)
_KEYWORD = re.compile(
    r"!|if|then|else|elif|fi|for|while|until|do|done|case|esac|select|function|coproc|\[\[|\]\]"
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_WRAPPER = re.compile("timeout|env|nice|nohup|time|command|builtin|exec|stdbuf|setsid|xargs|npx")
_SHELL = re.compile("(ba|z|da|k)?sh")
_THIS_MACHINE = re.compile(r"(https?://)?(localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1\])(?![\w.@-])")
_TOKEN = re.compile(
    r"""[ \t]+
    | (?<![^\s;&|]) (?: [12&]?>>?[ \t]*/dev/null | [12]?>&[12] ) (?=$|[\s;&|])
    | (?P<end> && | \|\| | [;|\n] )
    | (?P<word> (?!\#) (?: '[^']*' | "(?:\\.|[^"$`\\])*" | \\[^\n] | [^ \t\n'"\\<>()&$`{};|] )+ )
    | (?P<unreadable> . )""",
    re.VERBOSE | re.DOTALL,
)


def runs_a_shell(kind: str) -> bool:
    return not _SHELL_KINDS.isdisjoint(kind.split("."))


def command_of(action: Json) -> Command | None:
    """Find the line or the words that an action runs, if it shows any."""
    command = action.get("input")
    if isinstance(command, dict):
        command = command.get("command")
    elif not (isinstance(command, str) and runs_a_shell(action["kind"])):
        return None
    if isinstance(command, list) and all(word and isinstance(word, str) for word in command):
        return command or None
    return command if isinstance(command, str) and command.strip() else None


def parts_of(command: Command) -> list[list[str]] | None:
    """Split a command into its parts' words. None if it does more than run programs in a row."""
    if isinstance(command, list):
        return [command]
    if len(command) > _LONGEST:
        return None
    parts: list[list[str]] = [[]]
    for token in _TOKEN.finditer(command):
        if token["unreadable"] or (token["end"] and not parts[-1]):
            return None
        if token["end"]:
            parts.append([])
        elif token["word"]:
            parts[-1].append("".join(shlex.split(token["word"])))
    if not parts[-1] and re.search(r"[;\n]\s*$", command):
        parts.pop()
    for part in parts:
        if not part or _ASSIGNMENT.match(part[0]) or _KEYWORD.fullmatch(part[0]):
            return None
    return parts


def why_answered_once(command: Command) -> str | None:
    """Say what keeps a command from a standing answer, if anything does."""
    parts = parts_of(command)
    if parts is None:
        return "Chips can't read part by part"
    for program, *words in parts:
        if entry := _listed(_ANSWERED_ONCE, PurePosixPath(program).name, words):
            return f"that uses {entry}"
    return None


def start_of(part: list[str]) -> list[str]:
    """Give the words of a part that a standing answer remembers."""
    has_flag = len(part) > 1 and re.fullmatch("--?[A-Za-z][A-Za-z-]*", part[1])
    if has_flag or _TAKES_A_VERB.fullmatch(PurePosixPath(part[0]).name):
        return part[:2]
    return part[:1]


def is_left_to_a_person(command: Command, depth: int = 0) -> bool:
    """Say whether level 2 and a hold keep from answering, reading through what runs a command."""
    if isinstance(command, list):
        return _program_stops(command, depth, piped=False)
    if depth > _DEEPEST:
        return True
    for inner in re.finditer(r"\$\(([^()]*)\)|`([^`]*)`", command):
        if is_left_to_a_person(inner[1] or inner[2] or "", depth + 1):
            return True
    lexer = shlex.shlex(command, posix=True, punctuation_chars="();|&\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t", True, ""
    try:
        tokens = [*lexer, ";"]
    except ValueError:
        return True
    words: list[str] = []
    piped = False
    for token in tokens:
        if not re.fullmatch(r"[();|&\n]+", token):
            words.append(token)
        elif _program_stops(words, depth, piped):
            return True
        else:
            words, piped = [], token == "|"
    return False


def _program_stops(words: list[str], depth: int, piped: bool) -> bool:
    if not words:
        return False
    first, *rest = words
    if _ASSIGNMENT.match(first) or first == "{" or _KEYWORD.fullmatch(first):
        return _program_stops(rest, depth, piped)
    program = PurePosixPath(first).name.lower().partition(".")[0]
    if "$" in program:
        return True
    if _WRAPPER.fullmatch(program):
        while rest and re.match(r"-|\d", rest[0]):
            del rest[0]
        return _program_stops(rest, depth, piped)
    if _SHELL.fullmatch(program):
        operands = [word for word in rest if not word.startswith("-")]
        if operands and any(re.fullmatch("-[A-Za-z]*c[A-Za-z]*", word) for word in rest):
            return is_left_to_a_person(operands[0], depth + 1)
        return piped and not operands
    if program in ("eval", "watch"):
        return is_left_to_a_person(" ".join(rest), depth + 1)
    if program == "find" and "-exec" in rest:
        return _program_stops(rest[rest.index("-exec") + 1 :], depth, piped)
    if program in ("curl", "wget"):
        addresses = [word for word in rest if not word.startswith("-")]
        return not (addresses and all(map(_THIS_MACHINE.match, addresses)))
    return _listed(_LEFT_TO_A_PERSON, program, rest) is not None


def _listed(entries: list[list[str]], program: str, words: list[str]) -> str | None:
    """Find the entry for a program whose other words are among these, in order."""
    for first, *others in entries:
        unread = iter(words)
        if first == program and all(word in unread for word in others):
            return " ".join([first, *others])
    return None
