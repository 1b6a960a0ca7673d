"""A `hermes` command that starts at once. Files in its home say how it behaves."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

home = Path(os.environ["HERMES_HOME"])
with (home / "calls").open("a") as calls:
    print(
        json.dumps({"pid": os.getpid(), "words": sys.argv[1:], "env": dict(os.environ)}), file=calls
    )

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
    server = socket.create_server(("127.0.0.1", int((home / ".env").read_text().split("=")[1])))
    while True:
        server.accept()[0].close()
