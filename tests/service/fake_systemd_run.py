"""`systemd-run --user --scope`. The folder that it is put in holds its `version` and `scopes`."""

import json
import os
import re
import sys
from pathlib import Path

folder = Path(sys.argv[1])
version = int((folder / "version").read_text())
split = sys.argv.index("--")
options, command = sys.argv[2:split], sys.argv[split + 1 :]

known = {"--user", "--scope", "--quiet", "--collect"}
known |= {"--property=OOMPolicy=continue"} if version >= 253 else set()
known |= {"--expand-environment=no"} if version >= 254 else set()
units = [option for option in options if re.fullmatch(r"--unit=[\w.-]+", option)]
if unknown := set(options) - known - set(units):
    sys.exit(f"systemd-run: unrecognized option {unknown}")
if not ({"--user", "--scope"} <= set(options) and os.environ.get("XDG_RUNTIME_DIR")):
    sys.exit("Failed to connect to bus: No medium found")
if version >= 254 and "--expand-environment=no" not in options:
    command = [re.sub(r"\$\{?(\w+|@)\}?", "", word) for word in command]

with (folder / "scopes").open("a") as scopes:
    print(json.dumps({"pid": os.getpid(), "options": options}), file=scopes)
os.execvpe(command[0], command, os.environ | {"INVOCATION_ID": "0" * 32})
