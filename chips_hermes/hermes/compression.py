"""When Hermes compacts a conversation by itself."""

from chips_hermes.hermes.settings import setting

_USUAL = 0.5
# Hermes raises whatever is configured: to 75% of a window under 512K, and to 64,000 tokens.
_SMALL_WINDOW, _LEAST_OF_A_SMALL_WINDOW, _LEAST_TOKENS = 512_000, 0.75, 64_000
_WHEN_OUT_OF_REACH = 85


def own_limit(section: object, window: int) -> int | None:
    """In percent of `window`, from config.yaml's `compression`. None if that turns it off."""
    enabled, share = setting(section, "enabled"), setting(section, "threshold")
    if enabled is not None and str(enabled).lower() not in ("true", "1", "yes"):
        return None
    share = share if isinstance(share, int | float) and 0 < share <= 1 else _USUAL
    if window < _SMALL_WINDOW:
        share = max(share, _LEAST_OF_A_SMALL_WINDOW)
    tokens = max(window * share, _LEAST_TOKENS)
    return min(max(round(tokens * 100 / window), 1), 99) if tokens < window else _WHEN_OUT_OF_REACH
