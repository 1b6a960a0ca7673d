"""One session, as Hermes's database keeps it."""

import itertools
import time
from typing import Any

from chips_hermes.sandbox.hermes22.replies import Json

_EMPTY_IN_A_MESSAGE = (
    "tool_call_id tool_calls tool_name token_count finish_reason reasoning reasoning_content "
    "display_kind"
)
_COUNTS = (
    "message_count tool_call_count input_tokens output_tokens cache_read_tokens "
    "cache_write_tokens reasoning_tokens api_call_count"
)
_row_numbers = itertools.count(1)


class Session:
    def __init__(self, session_id: str, model: str | None, parent: str | None = None) -> None:
        self.id = session_id
        self.messages: list[Json] = []
        self.last_active = time.time()
        self.fields: Json = {
            "id": session_id,
            "source": "api_server",
            "model": model,
            "started_at": time.time(),
            "parent_session_id": parent,
            "estimated_cost_usd": 0.0,
            "has_system_prompt": True,
            "has_model_config": True,
            **dict.fromkeys(("user_id", "title", "ended_at", "end_reason", "actual_cost_usd")),
            **dict.fromkeys(("pinned", "archived", "hidden", "is_internal_child"), False),
            **dict.fromkeys(_COUNTS.split(), 0),
        }

    def add(self, message: Json) -> None:
        self.last_active = time.time()
        place = {"id": next(_row_numbers), "session_id": self.id}
        blank = dict.fromkeys(_EMPTY_IN_A_MESSAGE.split()) | {"timestamp": self.last_active}
        self.messages.append(blank | message | place)
        self.count(message_count=1, tool_call_count=len(message.get("tool_calls") or ()))

    def count(self, **amounts: int) -> None:
        for name, amount in amounts.items():
            self.fields[name] += amount

    def close(self, reason: Any) -> None:
        if not self.fields["ended_at"]:
            self.fields.update(ended_at=time.time(), end_reason=str(reason))
