"""The tool calls that a session records, for where no plugin told of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from chips_hermes.hermes import history
from chips_hermes.hermes.plugin_events import Result
from chips_hermes.hermes.sessions import Message
from chips_hermes.hermes_plugin import results

# Of a command only its program is shown, since the session holds it with its secrets.
_TELLING = ("path", "query", "pattern", "goal", "name")


@dataclass(frozen=True)
class Call:
    tool: str
    preview: str
    result: Result


def made_in(messages: Sequence[Message]) -> Iterator[Call]:
    for at, message in enumerate(messages):
        calls = history.calls_of(message)
        # Some models use an id again in a later step.
        answers = {str(m.get("tool_call_id")): m for m in messages[at + 1 : at + 1 + len(calls)]}
        for call, tool, arguments in calls:
            answer, given = answers.get(call, {}), results.fields_of(arguments)
            name = str(answer.get("tool_name") or tool)  # 0.22 calls some through `tool_call`.
            words = [str(given[field]) for field in _TELLING if given.get(field)]
            words += [word for word in str(given.get("command", "")).split()[:1] if "=" not in word]
            found = results.read(name, given, history.text_of(answer), str)
            yield Call(name, " ".join(words[:1]), Result.model_validate(found))
