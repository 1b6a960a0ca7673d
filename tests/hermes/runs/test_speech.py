"""When a run's session is read, and what stands in for it."""

import pytest

from chips_hermes.hermes.events import Ended
from chips_hermes.hermes.speech import Speech

ANSWER = "\n".join(f"{number}. The step that comes next." for number in range(30))


async def played(*messages, output, session=()):
    """Give the ending, and how often the session was read. A message is its words and its tool."""
    speech, reads = Speech(), []
    speech.saw_start = True
    for words, tool in messages:
        speech.on_delta(words)
        speech.on_whole_message()
        if tool:
            speech.on_call(tool)

    async def read_session():
        reads.append(1)
        return session

    ended = Ended(status="completed", output=output)
    ended = ended.model_copy(update={"output": speech.last_words(ended)})
    return await speech.complete(ended, read_session), len(reads)


@pytest.mark.parametrize("before", [[], [("Let me look.", "terminal")]])
async def test_an_ordinary_run_costs_no_reading_of_its_session(before):
    ended, reads = await played(*before, ("Yes.", None), output="Yes.")
    assert (ended.earlier, ended.output, reads) == ((), "Yes.", 0)


async def test_the_stream_stands_in_for_a_session_that_cannot_be_read():
    ended, reads = await played((ANSWER, "memory"), ("Noted.", None), output="Noted.")
    assert (ended.earlier, reads) == ((ANSWER,), 1)


async def test_a_written_out_call_is_forgiven_if_the_model_then_answers():
    ended, _ = await played(("<tool_call>{}</tool_call>", None), ("Yes.", None), output="Yes.")
    assert ended.output == "Yes."


async def test_hermess_words_for_an_empty_answer_are_none_though_the_model_wrote_something():
    empty = [{"role": "assistant", "content": "(empty)"}]
    ended, _ = await played(("<think></think>", None), output="Keine Antwort.", session=empty)
    assert ended.output == ""


@pytest.mark.parametrize(
    ("then", "output"),
    [([], ANSWER), ([("Next.", "terminal")], ""), ([("", "terminal")], "")],
    ids=range(3),
)
async def test_an_empty_last_message_is_no_failure_straight_after_an_answer(then, output):
    ended, _ = await played((ANSWER, "memory"), *then, output="")
    assert (ended.output, ended.earlier) == (output, () if output else (ANSWER,))
