"""The `hermes` command of a stand-in checkout. It updates by `git pull`, and touches no process.

Files in the checkout say how it behaves. If `real` names a Hermes, that does all but the updates.
"""

import http.server
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

folder, home, words = Path(__file__).parent, Path(os.environ["HERMES_HOME"]), sys.argv[1:]


def setting(name, default=""):
    return (folder / name).read_text() if (folder / name).exists() else default


def git(*arguments):
    done = subprocess.run(["git", "-C", folder, *arguments], stdout=subprocess.PIPE, text=True)
    return done.stdout.strip() if done.returncode == 0 else sys.exit("✗ Failed to fetch.")


def wait_while(name):
    while (home / name).exists():
        time.sleep(0.02)


class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(int(setting("status", "200")))
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<!doctype html><title>Stand-in</title><h1>A stand-in dashboard</h1>")


home.mkdir(exist_ok=True)
with (home / "calls").open("a") as calls:
    print(*words, file=calls)
if setting("broken"):
    sys.exit(setting("broken"))
if words == ["--version"]:
    print(f"Hermes Agent v{setting('version')} (2026.1.1)\nInstall directory: {folder}")
    print(f"Install method: {setting('method', 'git')}")
elif words == ["update", "--check"]:
    git("fetch", "--quiet", "origin")
    behind = git("rev-list", "--count", "HEAD..@{upstream}")
    print("✓ Already up to date." if behind == "0" else f"⚕ Update available: {behind} behind.")
elif words == ["update", "--yes"]:
    git("pull", "--quiet", "--ff-only")
    print("\x1b[32mPulled.\x1b[0m", flush=True)
    wait_while("slow update")
    if setting("drops plugins"):
        shutil.rmtree(home / "plugins")
    sys.exit(setting("update fails") or 0)
elif setting("real"):
    os.execv(setting("real"), [setting("real"), *words])
elif words[0] == "dashboard":
    if setting("dashboard fails"):
        sys.exit(setting("dashboard fails"))
    if setting("stubborn"):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    helper = subprocess.Popen([sys.executable, "-ISc", "import signal; signal.pause()"])
    (home / "helper").write_text(str(helper.pid))
    wait_while("slow dashboard")
    address = (words[words.index("--host") + 1], int(words[words.index("--port") + 1]))
    http.server.ThreadingHTTPServer(address, Page).serve_forever()
