"""Prints what Hermes's own code makes of each home that it is given. Runs in Hermes's Python.

It does what a gateway does as it starts, short of listening, and shares no code with the bridge.
"""

import importlib
import json
import os
import sys
from pathlib import Path


def load(given):
    # One home takes each set of files in turn, since Hermes is slow to take up a new home.
    home = Path(os.environ["HERMES_HOME"])
    for name in (".env", "config.yaml", "gateway.json"):
        (home / name).unlink(missing_ok=True)
        if (given / name).exists():
            (given / name).rename(home / name)
    os.environ["HERMES_MANAGED_DIR"] = str(given / "managed")
    # Importing this loads .env, and copies config.yaml into the environment.
    sys.modules.pop("gateway.run", None)
    importlib.import_module("gateway.run")
    return {"api_server": api_server(), **others()}


def api_server():
    from gateway.config import Platform, load_gateway_config
    from gateway.platforms.api_server import APIServerAdapter

    config = load_gateway_config().platforms.get(Platform.API_SERVER)
    if config is None or not config.enabled:
        return None
    adapter = APIServerAdapter(config)
    if not adapter._api_key_passes_startup_guard():
        return None
    return [adapter._api_key, adapter._host, adapter._port]


def others():
    from gateway.cwd_placeholder import resolve_placeholder_terminal_cwd
    from hermes_cli.config import load_config
    from tools import approval
    from tools.terminal_tool import _get_env_config

    if not hasattr(approval, "_get_cron_approval_mode"):
        from tools import approval_context as approval

    terminal, model = _get_env_config(), load_config()["model"] or {}
    model = model if isinstance(model, dict) else {"default": model}
    return {
        "terminal": [terminal["env_type"], bool(terminal["docker_volumes"])],
        "working_folder": resolve_placeholder_terminal_cwd(
            configured_cwd=os.environ.get("TERMINAL_CWD", ""),
            terminal_backend=terminal["env_type"],
            messaging_cwd=os.environ.get("MESSAGING_CWD"),
            docker_mount_cwd_to_workspace=False,
            home_fallback=os.environ["HOME"],
        ),
        "timezone": os.environ.get("HERMES_TIMEZONE", ""),
        "model": model.get("default", ""),
        "window": model.get("context_length"),
        "approval_mode": approval._get_approval_mode(),
        "approval_timeout": approval._get_approval_timeout(),
        "cron_approves": approval._get_cron_approval_mode() == "approve",
    }


if __name__ == "__main__":
    report, *homes = sys.argv[1:]
    given, found = dict(os.environ), []
    for home in homes:
        found.append(load(Path(home)))
        os.environ.clear()
        os.environ.update(given)
    Path(report).write_text(json.dumps(found))
