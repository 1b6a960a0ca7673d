"""A `hermes` command that starts at once. Files in its home say how it behaves."""

import contextlib
import json
import os
import resource
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

home = Path(os.environ["HERMES_HOME"])
with (home / "calls").open("a") as calls:
    call = {"pid": os.getpid(), "words": sys.argv[1:], "env": dict(os.environ)}
    call["open files"] = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    print(json.dumps(call), file=calls)

verb = sys.argv[-1]
if (home / "fail").exists():
    sys.exit((home / "fail").read_text())
if verb == "start":
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.Popen([sys.argv[0], "gateway", "run"], **quiet)
if verb == "run":
    if (home / "stubborn").exists():
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    while (home / "slow").exists():
        time.sleep(0.02)
    if (home / "locks").exists():
        lock = (home / "gateway.lock").open("w")
        print(json.dumps({"pid": os.getpid(), "kind": "hermes-gateway"}), file=lock, flush=True)
    server = socket.create_server(("127.0.0.1", int((home / ".env").read_text().split("=")[1])))
    while True:
        with server.accept()[0] as caller, contextlib.suppress(OSError):
            if caller.recv(65536).startswith(b"GET /health/detailed "):
                caller.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + (home / "health").read_bytes())
