"""The chips-hermes plugin for Hermes. `chips-hermes setup` copies this folder into a profile.

It runs in Hermes's interpreter, so it uses only the standard library. It acts only in a run for
which the bridge has left a brief, and in that run's sub-agents.
"""

from typing import Any

from . import calls, link, questions, runs


def register(ctx: Any) -> None:
    # First, so that the dial holds even if Hermes refuses what follows.
    ctx.register_middleware("tool_execution", calls.around)
    ctx.register_hook("pre_llm_call", runs.began)
    ctx.register_hook("subagent_start", runs.delegated)
    ctx.register_hook("pre_api_request", runs.calling_the_model)
    ctx.register_hook("post_api_request", runs.model_answered)
    ctx.register_hook("on_session_end", runs.ended)
    ctx.register_tool(questions.NAME, "chips", questions.SCHEMA, questions.ask)
    link.note_loaded()
