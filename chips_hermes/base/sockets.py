"""Where the bridge's Unix sockets lie: each in a folder that only the user can open."""

import hashlib
import os
from pathlib import Path

_LONGEST_PATH = 100  # What a socket's address can hold on macOS.


def socket_path(state: Path, name: str) -> Path:
    """Give a socket's path: in the state's folder, or in /tmp if that would be too long."""
    path = state / name / "socket"
    if len(os.fsencode(path)) <= _LONGEST_PATH:
        return path
    tag = hashlib.sha256(os.fsencode(path)).hexdigest()[:16]
    return Path(f"/tmp/chips-hermes-{tag}/socket")


def check_private(path: Path) -> None:
    """Raise PermissionError if another user could reach the socket, or have put it there."""
    folder = path.parent.lstat()
    if folder.st_uid != os.getuid() or folder.st_mode & 0o077:
        raise PermissionError(0, "other users can open it")
