"""Tells what has changed in a folder."""


def snapshot(folder):
    """Map each path in it to a file's bytes, a link's target, or None for a folder."""

    def content(path):
        if path.is_symlink():
            return path.readlink()
        return path.read_bytes() if path.is_file() else None

    return {str(path.relative_to(folder)): content(path) for path in folder.rglob("*")}


def changed(before, after):
    """List the paths that differ. An empty folder counts, unless all programs share it."""
    names = before.keys() | after.keys()
    return sorted(name for name in names - SHARED if before.get(name, 0) != after.get(name, 0))


SHARED = {
    ".cache",
    ".config",
    ".config/systemd",
    ".config/systemd/user",
    ".config/systemd/user/default.target.wants",
    ".local",
    ".local/bin",
    ".local/share",
    ".local/state",
    "Library",
    "Library/Application Support",
    "Library/Caches",
    "Library/LaunchAgents",
    "Library/Logs",
}
