"""What the plugin borrows from Hermes's own modules. A release that lacks one costs only that."""

import contextlib
import functools
import importlib
import logging
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

log = logging.getLogger(__name__)


def _borrow(modules: str, name: str, /, *args: object, **kwargs: object) -> Any:
    """None if no module has it, or if it fails."""
    for module in modules.split():
        try:
            return getattr(importlib.import_module(module), name)(*args, **kwargs)
        except Exception:
            log.debug("%s.%s is of no use.", module, name, exc_info=True)
    return None


def interrupted() -> bool:
    return bool(_borrow("tools.interrupt", "is_interrupted"))


def waiting_for_a_person() -> AbstractContextManager[object]:
    """Time that 0.22 does not count against a tool's deadline."""
    return _borrow("tools.approval_human_wait", "human_wait_window") or contextlib.nullcontext()


def run_id() -> str:
    modules = "tools.approval_context tools.approval"
    return str(_borrow(modules, "get_current_session_key", default="") or "")


@contextlib.contextmanager
def in_run(key: str) -> Iterator[None]:
    """Have Hermes ask in this run. On 0.19 a sub-agent's thread knows of none, and cannot ask."""
    is_lost = bool(key) and not run_id()
    token = _borrow("tools.approval", "set_current_session_key", key) if is_lost else None
    try:
        yield
    finally:
        if token:
            _borrow("tools.approval", "reset_current_session_key", token)


@contextlib.contextmanager
def attended() -> Iterator[None]:
    """Have Hermes ask about a script, where 0.22 would refuse it as if nobody could answer.

    It judges that by the platform's name alone, though a run of the API can raise an ask.
    """
    variables = getattr(sys.modules.get("gateway.session_context"), "_VAR_MAP", {})
    platform = variables.get("HERMES_SESSION_PLATFORM")
    if platform and _borrow("tools.approval_context", "_is_unattended_platform_approval_context"):
        token = platform.set("chips")
        try:
            yield
        finally:
            platform.reset(token)
    else:
        yield


def start_in(task: str, folder: str | None) -> None:
    """Commands find their folder by the run's key, and file tools by its task."""
    for key in filter(None, (run_id(), task)):
        if folder:
            _borrow("tools.terminal_tool", "record_session_cwd", key, folder)
        else:
            _borrow("tools.terminal_tool", "clear_session_cwd", key)


def danger_in(command: str) -> str:
    found = _detect(command)
    return str(found[2]) if found and found[0] else ""


def any_flag_on(command: str) -> str:
    """Say why Hermes would flag a command, by its patterns or its scanner. In doubt, it would."""
    found = _detect(command)
    if not found:
        return "this Hermes could not be asked whether it is dangerous"
    if found[0]:
        return str(found[2])
    scan = _borrow("tools.tirith_security", "check_command_security", command) or {}
    if scan.get("action") in ("block", "warn"):
        return str(_borrow("tools.approval", "_format_tirith_description", scan) or "security scan")
    return ""


def _detect(command: str) -> Any:
    return _borrow("tools.approval_detection tools.approval", "detect_dangerous_command", command)


def has_toolset(name: str) -> bool:
    """Say whether the API server's agents get a toolset, which the config may have turned off."""
    config = _borrow("hermes_cli.config", "load_config")
    enabled = _borrow("hermes_cli.tools_config", "_get_platform_tools", config, "api_server")
    return name in (enabled or ())


def without_secrets(text: str) -> str:
    return str(_borrow("agent.redact", "redact_sensitive_text", text, force=True) or text)


def as_a_steer(words: str) -> str:
    """Hermes's prompt tells the model to trust this marker, and no other, in a tool's result."""
    return str(_borrow("agent.prompt_builder", "format_steer_marker", words) or f"\n\n{words}")


def price(model: str, provider: str, base_url: str, tokens: dict[str, int]) -> float | None:
    usage = _borrow("agent.usage_pricing", "CanonicalUsage", **tokens)
    route = {"provider": provider, "base_url": base_url}
    cost = _borrow("agent.usage_pricing", "estimate_usage_cost", model, usage, **route)
    amount = getattr(cost, "amount_usd", None)
    return None if amount is None else float(amount)


@functools.lru_cache(maxsize=32)
def window(model: str, provider: str, base_url: str) -> int | None:
    route = {"provider": provider, "base_url": base_url}
    found = _borrow("agent.model_metadata", "get_model_context_length", model, **route)
    return found if isinstance(found, int) else None
