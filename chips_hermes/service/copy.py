"""The service's own copy of the bridge, in an environment that nothing else uses.

It is made from the files that are running now, and not by an installer. So it is the very code
that has just passed its checks, it needs no network, and it does not matter whether that code
came from a checkout, a wheel, a git URL or a cache.
"""

import os
import re
import shlex
import shutil
import sys
import tempfile
import venv
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import chips_hermes
from chips_hermes.base import redact
from chips_hermes.base.paths import APP
from chips_hermes.errors import ServiceError
from chips_hermes.service.supervisor import call, templates

_REQUIREMENT = re.compile(r"([\w.-]+)\s*(?:\[(.*?)\])?")
_FOR_EXTRA = re.compile(r"""extra\s*==\s*["']([\w.-]+)""")
_MAIN = 'import sys\nfrom chips_hermes.cli import main\n\nsys.argv[0] = "chips-hermes"\nmain()\n'
_CELLAR = re.compile(r"(.*)/Cellar/([^/]+)/[^/]+/(.+)")
_FINDS_ITSELF = ("-I", "-c", "import chips_hermes")  # Not after a change of minor version.
_WAIT = 5
PYTHON_GONE = "The Python that the login service was made with is gone or has changed."
MAKE_AGAIN = "Run keep again from where you installed chips-hermes. It needs no new link."
# All that the service loads as it starts. That compiles it too, which would otherwise leave the
# service some MB larger for as long as its first process runs.
_LOADS = """
import anyio, httpcore, ruamel.yaml
import chips_hermes.cli.start, chips_hermes.service.installed, chips_hermes.service.variables
from chips_hermes import app
app.features()
anyio.run(anyio.Lock().acquire)
"""


@dataclass(frozen=True)
class Copy:
    root: Path

    @property
    def python(self) -> Path:
        return self.root / "bin" / "python"

    @property
    def command(self) -> Path:
        return self.root / "bin" / APP

    @property
    def service(self) -> Path:
        """`command`, with what it prints sent to `output`. macOS shows this name in Login Items."""
        return self.root / "bin" / f"{APP}-service"

    @property
    def output(self) -> Path:
        """Only what the log cannot hold, such as a failure to start. Each start rotates it."""
        return self.root / "output.log"

    def has_python(self) -> bool:
        """Say whether its Python still runs, and finds its libraries."""
        return call(str(self.python), *_FINDS_ITSELF).returncode == 0

    def has_this_code(self) -> bool:
        """Say whether it was made from the code that is running now."""
        ours = _sources(Path(chips_hermes.__file__).parent)
        return ours in map(_sources, self.root.glob("lib/*/site-packages/chips_hermes"))

    def last_words(self) -> str:
        """Give the last line that it printed as the service, as a sentence. Empty if none."""
        for file in (self.output, Path(f"{self.output}.1")):
            with suppress(OSError):
                if lines := file.read_text(errors="replace").strip().splitlines():
                    return f"It said: {redact.strike(lines[-1])[:400].rstrip('.')}."
        return ""


class _Builder(venv.EnvBuilder):
    """Makes an environment that outlasts a patch release of Homebrew's Python."""

    def ensure_directories(self, env_dir: Any) -> SimpleNamespace:
        context = super().ensure_directories(env_dir)
        context.executable = _lasting(context.executable)
        context.python_dir = str(Path(context.executable).parent)
        return context


def _sources(package: Path) -> dict[Path, bytes]:
    return {file.relative_to(package): file.read_bytes() for file in package.rglob("*.py")}


def _lasting(python: str) -> str:
    """Trade Homebrew's Cellar/<formula>/<patch> for opt/<formula>, which follows each upgrade."""
    for path in (python, os.path.realpath(python)):
        if found := _CELLAR.fullmatch(path):
            linked = Path(found[1], "opt", found[2], found[3])
            if linked.exists():
                return str(linked)
    return python


def copies(folder: Path) -> list[Copy]:
    return [Copy(root) for root in folder.glob("copy-*")]


def make(folder: Path) -> Copy:
    """A new copy, proven to load. No other is touched."""
    copy = Copy(Path(tempfile.mkdtemp(prefix=f"copy-{chips_hermes.__version__}-", dir=folder)))
    try:
        _fill(copy)
        loaded = call(str(copy.python), "-I", "-c", _LOADS)
        if loaded.returncode != 0:
            raise _broken(f"it does not load ({' '.join(loaded.stderr.splitlines()[-1:])})")
    except BaseException as error:
        shutil.rmtree(copy.root, ignore_errors=True)
        if isinstance(error, OSError):
            raise ServiceError(
                f"Could not make the service's copy of the bridge in {folder}: {error!s:.300}.",
                "Check that the disk has room.",
            ) from error
        raise
    return copy


def _fill(copy: Copy) -> None:
    try:
        _Builder(symlinks=True).create(copy.root)
    except ValueError as error:
        raise ServiceError(str(error), "Set XDG_DATA_HOME to another folder.") from error
    site = next(copy.root.glob("lib/*/site-packages"))
    try:
        own = metadata.distribution(APP)
    except metadata.PackageNotFoundError:
        raise _broken("this one is not installed") from None
    for library in _libraries(own):
        _copy_library(library, site)

    package = site / "chips_hermes"
    no_caches = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(chips_hermes.__file__).parent, package, ignore=no_caches)
    for name in ("launchd", "systemd"):
        shutil.copytree(
            templates() / name, package / "service" / "templates" / name, dirs_exist_ok=True
        )
    about = site / f"chips_hermes-{own.version}.dist-info"
    about.mkdir()
    (about / "METADATA").write_text(own.read_text("METADATA") or "", encoding="utf-8")

    _write_scripts(copy)


def _write_scripts(copy: Copy) -> None:
    # Shell scripts, because a #! line cannot name a Python whose path has a space in it.
    main = copy.root / "chips-hermes.py"
    main.write_text(_MAIN)
    run = f'exec {shlex.join([str(copy.python), "-I", "-X", "utf8", str(main)])} "$@"'
    works = f"{shlex.join([str(copy.python), *_FINDS_ITSELF])} 2>/dev/null"
    say = f"echo {shlex.quote(f'{PYTHON_GONE} {MAKE_AGAIN}')}"
    output = shlex.quote(str(copy.output))
    _write_script(copy.command, f"{works} || {{ {say} >&2; exit 1; }}\n{run}")
    # Without its Python it says so once and waits, since ending would only restart it.
    service = [
        f"mv -f {output} {output}.1 2>/dev/null",
        f"if ! {works}; then",
        f"    {say} >{output}",
        f"    {say} >&2",
        f"    until {works}; do sleep {_WAIT}; done",
        "fi",
        f"{run} >{output} 2>&1",
    ]
    _write_script(copy.service, "\n".join(service))


def _libraries(own: metadata.Distribution) -> list[metadata.Distribution]:
    """All that the bridge requires. One that is absent is for another platform or Python."""
    found: dict[str, metadata.Distribution] = {}
    seen, waiting = set(), [(own, "")]
    while waiting:
        needy, extras = waiting.pop()
        for line in needy.requires or []:
            requirement, extra = _REQUIREMENT.match(line), _FOR_EXTRA.search(line)
            if not requirement or (extra and extra[1] not in re.split(r"\s*,\s*", extras)):
                continue
            if requirement[0] not in seen:
                seen.add(requirement[0])
                for library in list(metadata.distributions(name=requirement[1]))[:1]:
                    found[library.name] = library
                    waiting.append((library, requirement[2] or ""))
    return list(found.values())


def _copy_library(library: metadata.Distribution, site: Path) -> None:
    if not library.read_text("RECORD"):
        raise _broken(f"{library.name} was installed without a list of its files")
    for file in library.files or []:
        source = Path(str(file.locate()))
        if ".." not in file.parts and not file.is_absolute() and source.is_file():
            (site / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source, site / file)


def _write_script(path: Path, body: str) -> None:
    path.write_text(f"#!/bin/sh\n{body}\n", sys.getfilesystemencoding(), "surrogateescape")
    path.chmod(0o700)


def _broken(why: str) -> ServiceError:
    return ServiceError(
        f"Could not make the service's copy of the bridge: {why}.",
        "Install chips-hermes afresh in a virtual environment, and run keep from there.",
    )
