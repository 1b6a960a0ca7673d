"""Installs the Hermes of `try` and the tests, once, in a cached environment of its own.

It is the last official release on PyPI, and only ever serves a scratch home. People get theirs
from Hermes's own installer.
"""

import os
import shutil
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from filelock import FileLock, Timeout

from chips_hermes.base.paths import cache_folder
from chips_hermes.errors import HermesError

VERSION = "0.19.0"
REQUIREMENTS = (f"hermes-agent[mcp]=={VERSION}", "aiohttp")
PYTHONS = ("3.13", "3.12", "3.11")  # What that release runs on.
USUAL_FOLDERS = ("/opt/homebrew/bin", "/usr/local/bin")
_OWN_PROGRAMS = str(Path(sys.executable).parent)  # `./run` may have put uv there.
_PRINT_VERSION = "import sys; print(*sys.version_info[:2], sep='.')"

# Read at import: a test's temporary HOME has neither the cache nor the user's pip settings.
CACHE = cache_folder()
ENVIRON = dict(os.environ)

Progress = Callable[[str], None]


def _to_stderr(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def hermes_executable(
    progress: Progress = _to_stderr, cache: Path = CACHE, environ: Mapping[str, str] = ENVIRON
) -> Path:
    """HERMES_BIN if that is set; else the cached Hermes, installed first if need be."""
    if given := environ.get("HERMES_BIN"):
        found = shutil.which(Path(given).expanduser(), path=environ.get("PATH"))
        if not found:
            raise HermesError(
                f"HERMES_BIN names {given}, which is not a program.",
                f"Correct it, or unset it to have Hermes {VERSION} installed.",
            )
        return Path(found).absolute()
    folder = cache / f"hermes-{VERSION}"
    try:
        cache.mkdir(parents=True, exist_ok=True)
        lock = FileLock(cache / f"hermes-{VERSION}.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            progress("Waiting for another process that is installing Hermes.")
            lock.acquire()
        try:
            if not _is_whole(folder):
                _install(folder, environ, progress)
        finally:
            lock.release()
    except OSError as error:
        raise HermesError(
            f"Could not install Hermes in {folder}: {error.strerror}.",
            "Make that folder writable, or set HERMES_BIN to a Hermes that you have.",
        ) from error
    return folder / "bin" / "hermes"


def _stamp(folder: Path) -> str:
    """Holds the folder's path, since an environment that was moved no longer works."""
    return "\n".join([str(folder), *REQUIREMENTS])


def _is_whole(folder: Path) -> bool:
    stamp = folder / "installed"
    needed = (stamp, folder / "bin" / "python", folder / "bin" / "hermes")
    return all(path.exists() for path in needed) and stamp.read_text() == _stamp(folder)


def _install(folder: Path, environ: Mapping[str, str], progress: Progress) -> None:
    python = _find_python(environ)
    progress(f"Installing Hermes {VERSION} in {folder}. This is done once.")
    shutil.rmtree(folder, ignore_errors=True)
    inside = str(folder / "bin" / "python")
    if uv := shutil.which("uv", path=os.pathsep.join([*os.get_exec_path(environ), _OWN_PROGRAMS])):
        make = [uv, "venv", "--quiet", "--no-project", "--python", python, str(folder)]
        fill = [uv, "pip", "install", "--python", inside, *REQUIREMENTS]
    else:
        make = [python, "-m", "venv", str(folder)]
        # Compiling it all takes as long as installing it, and most of it is never imported.
        options = ("--disable-pip-version-check", "--no-compile")
        fill = [inside, "-m", "pip", "install", *options, *REQUIREMENTS]
    for command in (make, fill):
        _run(command, folder.parent, environ, progress)
    (folder / "installed").write_text(_stamp(folder))


def _find_python(environ: Mapping[str, str]) -> str:
    if ".".join(map(str, sys.version_info[:2])) in PYTHONS:
        return sys.executable
    for python in _other_pythons(environ):
        # A name is no proof: pyenv leaves shims on PATH that do not run.
        if _printed([python, "-c", _PRINT_VERSION], environ) in PYTHONS:
            return python
    raise HermesError(
        f"`try` and the tests run Hermes {VERSION}, which needs Python 3.11, 3.12 or 3.13, and "
        "none was found. The bridge itself does not need one.",
        "Install one (brew install python@3.13, or uv python install 3.13), or name the `hermes` "
        "command that you have in HERMES_BIN.",
    )


def _other_pythons(environ: Mapping[str, str]) -> Iterator[str]:
    path = os.pathsep.join([*os.get_exec_path(environ), *USUAL_FOLDERS])
    for name in (*(f"python{version}" for version in PYTHONS), "python3"):
        if found := shutil.which(name, path=path):
            yield found
    if uv := shutil.which("uv", path=path):
        yield _printed([uv, "python", "find", "--system", ">=3.11,<3.14"], environ)


def _printed(command: list[str], environ: Mapping[str, str]) -> str:
    """Run a command, and give its output. That is empty if it fails."""
    try:
        return subprocess.check_output(
            command, env=environ, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, text=True
        ).strip()
    except (OSError, UnicodeError, subprocess.CalledProcessError):
        return ""


def _run(command: list[str], cwd: Path, environ: Mapping[str, str], progress: Progress) -> None:
    last: deque[str] = deque(maxlen=3)
    with subprocess.Popen(
        command,
        cwd=cwd,
        env=environ,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        try:
            for line in filter(None, map(str.strip, process.stdout or ())):
                last.append(line)
                if line.startswith(("Collecting", "Installing", "Resolved", "Prepared")):
                    progress("  " + line.split(" (from")[0].split(":")[0])
        except BaseException:
            process.kill()
            raise
    if process.returncode:
        raise HermesError(
            f"Could not install Hermes {VERSION}: {' '.join(last)[-400:]}",
            "Check the network and try again, or set HERMES_BIN to a Hermes that you have.",
        )
