"""Check a push to a room's project. git runs this file alone, as its pre-receive hook.

It reads every commit that the push adds, so a key that a later commit took out is still refused.
The sentences are Chips's, since a harness passes them on to people.
"""

import os
import re
import subprocess
import sys
from collections.abc import Iterator

MAIN = "refs/heads/main"
FILE_CAP_VARIABLE = "CHIPS_FILE_CAP"

_MB = 1024 * 1024
_READ_UP_TO = 4 * _MB
_SECRETS_NAME = re.compile(r"\.env(?!\.(example|sample|template)$)(\..+)?")
_KEYS = {
    "a Chips token": rb"chips_(at|inv|j|pt)_[\w-]{20,}",
    "an Anthropic key": rb"\bsk-ant-[\w-]{20,}",
    "an OpenAI key": rb"\bsk-[\w-]{40,}",
    "an AWS access key": rb"\bA[KS]IA[0-9A-Z]{16}\b",
    "a GitHub token": rb"\b(gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{60,})",
    "a private key": rb"-----BEGIN ([A-Z]+ )*PRIVATE KEY-----",
}


def refusal_of_name(path: str) -> str | None:
    if _SECRETS_NAME.fullmatch(path.rpartition("/")[2]):
        return f"{path} holds secrets, by its name: keep it outside the project."
    return None


def refusal_of_content(path: str, content: bytes, cap: int) -> str | None:
    if len(content) > cap:
        size, most = _in_words(len(content)), _in_words(cap)
        return f"{path} is {size}, and files in a space's project are capped at {most}."
    if len(content) > _READ_UP_TO:
        return None
    for what, shape in _KEYS.items():
        if re.search(shape, content):
            advice = "take it out, and keep keys outside the project"
            return f"{path} holds what looks like {what}: {advice}."
    return None


def _in_words(size: int) -> str:
    if size < _MB:
        return f"{int(size / 1024 + 0.5)} KB"
    return f"{size / _MB:.1f}".removesuffix(".0") + " MB"


def _git(*arguments: str) -> bytes:
    return subprocess.check_output(["git", "-c", "core.quotePath=false", *arguments])


def _lines(*arguments: str) -> list[str]:
    return [line for line in _git(*arguments).decode(errors="replace").split("\n") if line]


def _refusals(before: str, after: str, ref: str, cap: int) -> Iterator[str | None]:
    if ref != MAIN:
        yield f"{ref} isn't main: a space's project has one branch, main."
        return
    if not after.strip("0"):
        return  # A deletion, which git itself refuses.
    added = [after, f"^{before}"] if before.strip("0") else [after]
    names = ("log", "--format=", "--name-only", "--no-renames", "-m", "--diff-filter=AMC")
    yield from map(refusal_of_name, _lines(*names, *added))
    listed = (line.partition(" ") for line in _lines("rev-list", "--objects", *added))
    paths = {id_: path for id_, _, path in listed if path}
    with subprocess.Popen(
        ["git", "cat-file", "--batch"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as reader:
        assert reader.stdin and reader.stdout
        for id_, path in paths.items():
            reader.stdin.write(f"{id_}\n".encode())
            reader.stdin.flush()
            _, kind, size = reader.stdout.readline().split()
            content = reader.stdout.read(int(size) + 1)[:-1]
            if kind == b"blob":
                yield refusal_of_content(path, content, cap)


def main() -> int:
    cap = int(os.environ[FILE_CAP_VARIABLE])
    refusals: list[str | None] = []
    for line in sys.stdin:
        before, after, ref = line.split()
        refusals += _refusals(before, after, ref, cap)
    for refusal in dict.fromkeys(filter(None, refusals)):
        print(refusal, file=sys.stderr)
    return 1 if any(refusals) else 0


if __name__ == "__main__":
    sys.exit(main())
