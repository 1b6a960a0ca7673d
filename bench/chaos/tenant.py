"""A process that keeps its own diary: `tenant.py FOLDER NAME PORT|crash|finish`.

It ends by itself once nobody holds the lock on FOLDER/lease, so none outlasts its storm.
"""

import fcntl
import os
import signal
import socket
import sys
import time
from pathlib import Path

LIFE = 2.0


def main(folder: Path, name: str, task: str) -> None:
    def write(what: str) -> None:
        with (folder / "diary").open("a") as diary:
            diary.write(f"{name} {os.getpid()} {what} {time.monotonic()}\n")

    def on_signal(*_: object) -> None:
        write("signalled")
        os._exit(0)

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, on_signal)
    write("started")
    if task.isdigit():
        with socket.create_server(("127.0.0.1", int(task))), (folder / "lease").open() as lease:
            fcntl.flock(lease, fcntl.LOCK_SH)
        return
    print("ready", flush=True)
    time.sleep(LIFE)
    write("ended")
    sys.exit(7 if task == "crash" else 0)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
