"""Runs one command, keeps its log and stores how it ended, whether or not a bridge runs.

This is a program of its own: `python -I -S keeper.py FOLDER`, with its order as JSON on standard
input. Its standard output is the folder's lock, already held, so the lock is free exactly when
there is no keeper. It closes standard error once the command runs.

It imports nothing late and nothing of the bridge's, since an upgrade removes the copy that it was
started from. A newer bridge reads its files and sends it `STOP`, so those may only gain fields.
"""

# pathlib would cost every keeper memory.
# ruff: noqa: PTH105, PTH110, PTH119, PTH123, PTH208

import json
import os
import re
import select
import signal
import sys
import time

STOP = signal.SIGUSR1
GRACE = 3.0
LOG_SIZE = 5 * 1024 * 1024
LOGS = ("log", "log.1", "log.2")  # The newest first.
PIDS, ENDING, SAID = "pids.json", "ending.json", "said"
MARK = "TRACKED_PROCESS"  # A variable by which a child that has left the family is still known.
ESCAPES = rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))"

_GRACE_FOR_LEFTOVERS = 1.0
_FROM_OUTSIDE = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)
_SHUTDOWN_LAG = 0.2
_LOOK_EVERY = 0.02
_CHUNK = 65536
_LONGEST_LINE = 4096
_PR_SET_CHILD_SUBREAPER = 36


class Log:
    """Writes output without its keys, in files of a bounded size, and looks out for a phrase."""

    def __init__(self, keys: list[str], phrase: str) -> None:
        self._keys = [os.fsencode(key) for key in keys]
        self._phrase = phrase.casefold()
        self._held = self._recent = b""
        self._file, self._size = _create(LOGS[0]), 0

    def add(self, output: bytes) -> None:
        output = self._held + output
        for key in self._keys:
            output = output.replace(key, b"[key]")
        # What may be the start of a key waits for the rest.
        cut = min((_start_of(key, output) for key in self._keys), default=len(output))
        fresh, self._held = output[len(self._held) :], output[cut:]
        self._write(output[:cut])
        if self._phrase:
            self._look_for_phrase(fresh)

    def finish(self) -> None:
        self._write(self._held)

    def _look_for_phrase(self, output: bytes) -> None:
        self._recent = self._recent[-_LONGEST_LINE:] + output
        if self._phrase in re.sub(ESCAPES, b"", self._recent).decode(errors="replace").casefold():
            self._phrase = ""
            _store(SAID, {})

    def _write(self, output: bytes) -> None:
        try:
            if self._size + len(output) > LOG_SIZE:
                self._rotate()
            self._size += os.write(self._file, output)
        except OSError:
            return  # A full disk loses output, and must not end the command.

    def _rotate(self) -> None:
        for newer, older in reversed(list(zip(LOGS, LOGS[1:], strict=False))):  # noqa: RUF007
            if os.path.exists(newer):
                os.replace(newer, older)
        full, self._file, self._size = self._file, _create(LOGS[0]), 0
        os.close(full)


class Keeper:
    """The parent of one command and, on Linux, of every orphan that the command leaves."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._signals: set[int] = set()
        self._wakeup, waker = os.pipe()
        os.set_blocking(waker, False)
        signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
        for number in (STOP, signal.SIGCHLD, *_FROM_OUTSIDE):
            signal.signal(number, lambda number, _: self._signals.add(number))
        self._output: int | None = None
        self._pid = self._group = 0
        self._code: int | None = None
        self._orphans_code = 0
        self._has_children = True

    def start(self, argv: list[str], cwd: str, mark: str) -> None:
        """Start the command. It runs only once its pid is stored, so it is never untracked."""
        self._output, printing = os.pipe()
        waiting, go = os.pipe()
        self._pid = self._group = os.fork()
        if not self._pid:
            os.close(go)
            _become(argv, cwd, mark, printing, waiting)
        os.setpgid(self._pid, self._pid)
        if not _store(PIDS, {"keeper": os.getpid(), "pid": self._pid, "at": time.time()}):
            sys.exit("its pid could not be stored")
        os.write(go, b"!")
        for descriptor in (printing, waiting, go):
            os.close(descriptor)

    def keep(self, serves: bool) -> None:
        while self._code is None and not self._stopped_by():
            self._wait(None)
        if self._code == 0 and self._goes_on(serves):
            self._follow_what_it_left(serves)
        if self._code in [128 + number for number in _FROM_OUTSIDE]:
            time.sleep(_SHUTDOWN_LAG)  # At a shutdown, the keeper's own signal is on its way.
        why = self._stopped_by() or "itself"
        self._end_family(_GRACE_FOR_LEFTOVERS if why == "itself" else GRACE)
        self._log.finish()
        _store(ENDING, {"code": self._code, "why": why, "at": time.time()})

    def _stopped_by(self) -> str:
        if STOP in self._signals:
            return "asked"
        return "outside" if self._signals.intersection(_FROM_OUTSIDE) else ""

    def _goes_on(self, serves: bool) -> bool:
        """Say whether the command's work goes on in the background, as with `server &`."""
        return self._output is not None or (serves and self._has_children)

    def _follow_what_it_left(self, serves: bool) -> None:
        self._orphans_code = 0
        while self._goes_on(serves) and not self._stopped_by():
            self._wait(None)
            self._signal_group(0)
        if self._has_children:
            self._wait(_LOOK_EVERY)  # Its output closes a moment before it can be reaped.
        self._code = self._orphans_code

    def _end_family(self, grace: float) -> None:
        self._signal_family(signal.SIGTERM)
        kill_at = time.monotonic() + grace
        # One that cannot be killed, such as another user's, is given up.
        while (self._has_children or self._signal_group(0)) and time.monotonic() < kill_at + 1:
            self._wait(_LOOK_EVERY)
            if time.monotonic() >= kill_at:
                self._signal_family(signal.SIGKILL)
        for _ in range(32):  # More than a pipe holds. A stray may keep it open for good.
            self._wait(0)

    def _signal_family(self, number: int) -> None:
        self._signal_group(number)
        for pid in _descendants(outside=self._group) if self._has_children else ():
            _send(pid, number)

    def _signal_group(self, number: int) -> bool:
        """Say whether the group has members. Once it has none, its number may be a stranger's."""
        if self._group and not _send(-self._group, number):
            self._group = 0
        return bool(self._group)

    def _wait(self, seconds: float | None) -> None:
        """Sleep until there is output or a signal, and take that in."""
        sources = [self._wakeup] if self._output is None else [self._wakeup, self._output]
        for source in select.select(sources, [], [], seconds)[0]:
            data = os.read(source, _CHUNK)
            if source == self._wakeup:
                self._reap()
            elif data:
                self._log.add(data)
            else:
                self._output = None

    def _reap(self) -> None:
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                code = os.waitstatus_to_exitcode(ended[1])
                code = code if code >= 0 else 128 - code  # As a shell reports a signal.
                if ended[0] == self._pid and self._code is None:
                    self._code = code
                else:
                    self._orphans_code = code
        except ChildProcessError:
            self._has_children = False


def _become(argv: list[str], cwd: str, mark: str, printing: int, waiting: int) -> None:
    """Turn this fork into the command. Never returns."""
    try:
        for number in (signal.SIGPIPE, signal.SIGXFSZ, *_FROM_OUTSIDE):
            signal.signal(number, signal.SIG_DFL)
        os.dup2(printing, 1)
        os.dup2(printing, 2)
        if os.read(waiting, 1):
            os.chdir(cwd)
            os.execve(argv[0], argv, os.environ | {MARK: mark})
    except OSError as error:
        os.write(2, os.fsencode(f"{error.filename}: {error.strerror}\n"))
    finally:
        os._exit(126)


def _descendants(outside: int) -> list[int]:
    """List this process's descendants that are outside a group. Only Linux can tell."""
    children: dict[int, list[tuple[int, int]]] = {}
    for name in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else ()):
        try:
            with open(f"/proc/{name}/stat", "rb") as file:
                _, parent, group, *_ = file.read().rpartition(b")")[2].split()
        except (OSError, ValueError):
            continue
        children.setdefault(int(parent), []).append((int(name), int(group)))
    family = children.pop(os.getpid(), [])
    for pid, _ in family:
        family += children.pop(pid, [])  # The loop visits these too.
    return [pid for pid, its_group in family if its_group != outside]


def _send(pid: int, number: int) -> bool:
    try:
        os.kill(pid, number)
    except OSError:
        return False
    return True


def _start_of(key: bytes, output: bytes) -> int:
    """Find where the output's end begins to spell a key. Give its length if it does not."""
    at = output.find(key[:1], max(len(output) - len(key), 0))
    while at >= 0 and not key.startswith(output[at:]):
        at = output.find(key[:1], at + 1)
    return len(output) if at < 0 else at


def _create(name: str) -> int:
    return os.open(name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)


def _store(name: str, fields: dict[str, object]) -> bool:
    try:
        with open(_create("draft"), "w") as file:
            json.dump(fields, file)
        os.replace("draft", name)
    except OSError:
        return False
    return True


def _adopt_orphans() -> None:
    """Have Linux hand this process its orphaned descendants, and then run the program anew.

    The setting lasts through that, and the memory that ctypes takes does not.
    """
    try:
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    except (ImportError, OSError, AttributeError):
        return
    os.execv(sys.executable, [*sys.orig_argv, "again"])


def main(folder: str, again: str = "") -> None:
    if not again:
        if os.fork():  # So that it is no child of the bridge's, which a supervisor may sweep.
            os._exit(0)
        if sys.platform == "linux":
            _adopt_orphans()
    order = json.loads(sys.stdin.buffer.read())
    os.chdir(folder)
    nothing = os.open(os.devnull, os.O_RDWR)
    # Several development servers end when their input does, so a server's stays open.
    os.dup2(os.pipe()[0] if order["serves"] else nothing, 0)
    keeper = Keeper(Log(order["keys"], order["phrase"]))
    keeper.start(order["argv"], order["cwd"], os.path.basename(folder))
    os.dup2(nothing, 2)
    os.nice(5)  # Copying a flood of output comes after all else.
    keeper.keep(order["serves"])


if __name__ == "__main__":
    main(*sys.argv[1:])
